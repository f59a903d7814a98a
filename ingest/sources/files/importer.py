"""Streams files into the intake, a batch at a time."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import PurePath
from typing import IO

from ingest.corrections import jobs
from ingest.locks import held
from ingest.sources.files.batches import Batches, app_of
from ingest.sources.files.folders import is_attachment, reading_order
from ingest.sources.files.options import Options
from ingest.sources.files.reading import Reading
from ingest.sources.files.recording import Recording
from ingest.sources.files.registry import Formats
from ingest.sources.files.row_ids import digest
from ingest.sources.files.summary import TOO_DEEP, Summary
from ingest.sources.files.versions.earlier import EarlierFiles
from ingest.sources.files.versions.outlines import outline_file
from ingest.sources.files.versions.replacing import Plan, Question, carry_out, plan_for
from ingest.sources.records import Record
from ingest.tables import Member, TableError, check_size, members
from ingest.usage.models import Correction, UsageImport

NO_USAGE = (
    "No usage was found. A file must be JSON, JSON Lines, or a table whose header names the counts, "
    "such as input_tokens, cache_read_tokens, cache_write_tokens and output_tokens."
)
UNANSWERED = "It resembles an earlier file, and is not imported until someone says whether it replaces that."
KEPT_LABELS = (
    "Calls that were known already keep their labels. To give them others, undo the import that stored them first."
)


class Importer:
    """Call `add` for each file, and then `finish`.

    The files whose rows have ids are recorded together, under `name`. Any other file is an import of its own.
    """

    def __init__(
        self, name: str, options: Options, actor: object, *, with_helper: bool = False, any_size: bool = False
    ) -> None:
        self.options, self.actor, self.any_size = options, actor, any_size
        self.summary = Summary()
        self.formats = Formats(options.labels)
        self.earlier_files = EarlierFiles()
        self.batches = Batches(self.summary, with_helper)
        self.name = name
        self.recordings: list[Recording] = []
        self.own: Recording | None = None  # Of the file that is being read, if its rows lack ids.

    @cached_property
    def shared(self) -> Recording:
        return self._start(self.name)

    def add(self, file: IO[bytes], name: str, *, in_folder: bool = False) -> None:
        """A folder may hold other files too, so there a file without usage is no fault."""
        try:
            if name.endswith(".zst"):  # Codex can compress its older logs.
                raise TableError("Zstandard is not read. Unpack the file with unzstd.")
            if not self.any_size:
                check_size(file, advice="Use `cacheledger import` for it.")
            found = members(file, self.options.encoding)
        except TableError as error:
            self.fail(name, str(error))
            return
        if Correction.objects.waiting().filter(select__has_key="import_id").exists():
            jobs.catch_up()  # Or this file's rows would pass for repeats of calls that an undo is about to delete.
        for member in sorted(found, key=lambda member: reading_order(PurePath(member.name))):
            if not member.name:
                self._add_member(member, name, in_folder)
            elif not is_attachment(PurePath(member.name)):
                self._add_member(member, f"{name}/{member.name}", among_others=True)

    def fail(self, name: str, reason: str, recording: Recording | None = None) -> None:
        self.summary.failures.append((name, reason))
        (recording or self.shared).failures.append(reason)

    def finish(self) -> Summary:
        self.batches.finish()
        self.summary.imports = [record for each in self.recordings if (record := each.finish(self.summary))]
        if self.options.labels and any(each.repeats_under_other_labels for each in self.recordings):
            self.summary.warnings.add(KEPT_LABELS)
        return self.summary

    def _start(self, name: str, lacks_ids: bool = False) -> Recording:
        self.recordings.append(Recording.start(name, self.actor, self.options.labels, lacks_ids))
        return self.recordings[-1]

    def _add_member(self, member: Member, name: str, among_others: bool) -> None:
        summary, rejected_before = self.summary, self.summary.rejected
        reading = Reading(member, name, self.options, self.formats, summary)
        self.own, notes_before = None, summary.notes.copy()
        try:
            self._store(reading)
        except Question as question:
            summary.forget_rejections_after(rejected_before)
            summary.notes = notes_before
            summary.questions.append((name, str(question)))
            (self.own or self.shared).failures.append(UNANSWERED)
            return
        except TableError as error:
            self.fail(name, str(error), self.own)
            (self.own or self.shared).sources += reading.sources
            return
        if reading.has_usage:
            summary.files += 1
            (self.own or self.shared).sources += reading.sources
            return
        # The fault is the file's, and not each line's.
        first = "".join(f" Line {number}: {reason}." for _, number, reason in summary.rejections[rejected_before:][:1])
        summary.forget_rejections_after(rejected_before)
        if among_others:
            summary.other_files += 1
        else:
            self.fail(name, NO_USAGE + first)

    def _store(self, reading: Reading) -> None:
        completion, plan, recording = reading.completion, None, None
        with ExitStack() as at_end:
            for source, line, event in reading:
                if completion.made_id and not self.own:
                    at_end.enter_context(held(f"import {reading.name}"))  # Two imports of one file take turns.
                    at_end.callback(self.batches.flush)  # The next file is compared with this one.
                    lacks_ids = recording is None  # Otherwise its first rows had some.
                    recording = self.own = self._start(reading.name, lacks_ids=True)
                    plan = plan or self._replace_earlier(reading, recording, event, lacks_ids)
                elif not recording:
                    recording = self.shared
                    if not self.formats.is_log:  # It may be an earlier file that has gained ids.
                        plan = self._replace_earlier(reading, recording, event, lacks_ids=False)
                if plan and plan.needs_own_ids and completion.made_id:
                    event["id"] += f"-{digest(self.options.labels)[:4].hex()}"
                recording.record.undated += completion.is_undated
                try:
                    self.batches.add(recording, source, line, event)
                except RecursionError:
                    self.summary.reject(source, line, TOO_DEEP)

    def _replace_earlier(self, reading: Reading, recording: Recording, first: Record, lacks_ids: bool) -> Plan:
        if not (any(self.earlier_files) or (lacks_ids and UsageImport.objects.exclude(earliest=None).exists())):
            return Plan()
        recording.note_apps({app_of(first)})
        plan = plan_for(outline_file(reading.again()), self.earlier_files, self.options, lacks_ids)
        self.summary.replaced += carry_out(plan, recording.record)
        self.summary.versions += plan.remarks
        return plan
