"""Finds the site's forms by following its links in Chromium, fills them in and sends each twice."""

from collections import Counter
from typing import NamedTuple
from urllib.parse import urlsplit

from django.db import connection
from django.urls import is_valid_path

BUTTONS = """page => [...page.querySelectorAll("button:enabled")]
    .filter(button => button.type === "submit" && button.form?.method === "post")"""
ADDRESS = """(button, url) =>
    new URL(button.getAttribute("formaction") ?? button.form.getAttribute("action") ?? "", url).href"""
DESCRIBE = f"(page, url) => ({BUTTONS})(page).map(button => [({ADDRESS})(button, url), button.textContent])"
READ = f"""async url => {{
    const answer = await fetch(url);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const links = [...page.querySelectorAll("a[href]:not([download]), [data-load]")]
        .map(link => link.dataset.load ?? link.getAttribute("href"));
    return [links.map(link => new URL(link, answer.url).href), ({DESCRIBE})(page, answer.url)];
}}"""
FILL = """(button, answers) => {
    for (const field of button.form.elements) {
        const answer = answers[field.name];
        for (let part = field; (part = part.parentElement?.closest("details")); ) part.open = true;
        if (field.type === "file") {
            const chosen = new DataTransfer();
            chosen.items.add(new File([answers.file], "upload"));
            field.files = chosen.files;
        } else if (field.type === "radio" || field.type === "checkbox") {
            field.checked ||= answer ? field.value === answer : field.validity.valueMissing;
        } else if (answer && field.type !== "hidden") field.value = answer;
        else if (field.required && !field.value) field.value = field.options?.[1].value ?? answers.text;
    }
    return [...button.form.querySelectorAll(":invalid")].map(field => `${field.name}: ${field.validationMessage}`);
}"""
SEND_UNSEEN = f"""async button => {{
    const body = new FormData(button.form, button);
    return (await fetch(({ADDRESS})(button, location.href), {{ method: "POST", body, redirect: "manual" }})).status;
}}"""
NO_EFFECT = {"django_session", "submissions_receipt", "finance_draft"}  # Showing a page may write these.
PAGES_OF_A_KIND = 2
PAGES_THAT_MAY_HAVE_A_FORM = 6  # Of one kind. Only some of its queries may show the form.


class Button(NamedTuple):
    url_name: str
    text: str  # Its first word, since the rest may name a month or a row.


def url_name(url):
    match = is_valid_path(urlsplit(url).path)
    return match.view_name if match else None


def buttons(described):
    return [Button(url_name(url), text.split()[0]) for url, text in described]


def stored():
    """A digest of each table."""
    tables = sorted(set(connection.introspection.django_table_names(only_existing=True)) - NO_EFFECT)
    digest = "SELECT '{0}', md5(string_agg(it::text, '' ORDER BY it::text)) FROM {0} it"
    with connection.cursor() as cursor:
        cursor.execute(" UNION ALL ".join(map(digest.format, tables)))
        return dict(cursor.fetchall())


class FormSender:
    """`answers(url_name)` gives what to type, by field. `effects()` gives all that a form could change, by name."""

    def __init__(self, page, url, answers, effects):
        self.page, self.url, self.answers, self.effects = page, url, answers, effects
        self.sent, self.effective, self.faults = set(), set(), []
        page.on("dialog", lambda dialog: dialog.accept())

    def find_unsent(self, expected):
        """Each button that has not been pressed, and a page that has it. `expected` names the URLs that take forms."""
        found, waiting, seen, kinds = {}, [f"{self.url}/"], set(), Counter()
        sought = expected - {button.url_name for button in self.sent}
        for url in waiting:
            links, described = self.page.evaluate(READ, url)
            found = dict.fromkeys(buttons(described), url) | found
            for link in links:
                path, name = urlsplit(link).path, url_name(link)
                is_page = link.startswith(self.url) and name and "." not in path and not name.startswith("api")
                most, place = (PAGES_THAT_MAY_HAVE_A_FORM, link) if name in sought else (PAGES_OF_A_KIND, path)
                if is_page and place not in seen and kinds[name] < most:
                    seen.add(place)
                    kinds[name] += 1
                    waiting.append(link)
        return {button: url for button, url in found.items() if button not in self.sent}

    def shown(self):
        return buttons(self.page.evaluate(f"({DESCRIBE})(document, location.href)"))

    def send_twice(self, button):
        """As in a double click, the browser never sees the first answer. Gives the buttons that are new after it."""
        page, offered = self.page, self.shown()
        self.sent.add(button)
        element = page.evaluate_handle(f"({BUTTONS})(document)[{offered.index(button)}]")
        if unfilled := element.evaluate(FILL, self.answers(button.url_name)):
            self.faults.append(f"{button} needs an answer for {unfilled}")
            return []
        cookies, before = page.context.cookies(), self.effects()
        status = element.evaluate(SEND_UNSEEN)
        once = self.effects()
        page.context.clear_cookies()
        page.context.add_cookies(cookies)

        page.evaluate("document.querySelector('h1').id = 'before'")
        element.evaluate("button => button.click()")
        page.wait_for_selector("h1:not(#before)")
        page.wait_for_load_state()

        twice = self.effects()
        errors = page.locator(".errorlist, .notice.error").all_text_contents() + page.problems
        errors += [f"the status {status}"] * (status >= 400)
        errors += [f"a second change to {name}" for name in twice if twice[name] != once[name]]
        self.faults += [f"{button}: {error}" for error in errors]
        page.problems.clear()
        further = [each for each in self.shown() if each not in offered]
        if once != before or further:  # A preview only leads on.
            self.effective.add(button.url_name)
        return further
