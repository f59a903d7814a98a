import zipfile

from dashboard.site import backup


def test_two_backups_to_one_file_leave_a_whole_one(tmp_path, monkeypatch):
    def overtaken(archive):
        monkeypatch.setattr(backup, "write_snapshot", lambda archive: archive.writestr("quick", "a" * 9_999))
        backup.back_up(tmp_path / "ledger.zip")
        archive.writestr("slow", "b")

    monkeypatch.setattr(backup, "write_snapshot", overtaken)
    backup.back_up(tmp_path / "ledger.zip")
    (file,) = tmp_path.iterdir()
    assert zipfile.ZipFile(file).read("slow") == b"b"
