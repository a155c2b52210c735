import nextview
from support.brokers import Command
from support.tables import lessons


def test_the_library_message_and_doctor_name_the_objects_that_the_rig_cannot_see(daemon, client, library, tmp_path):
    nextview.teach(library, *lessons("cone"))
    daemon()
    client.online()
    note = client.until("library", lambda listing: listing["advice"])["advice"][0]
    assert note["objects"] == ["cone"]
    assert "need a depth camera" in note["text"]
    assert client.run()["decisions"][0]["object"] == "peas"
    with Command(tmp_path, "doctor", tmp_path / "rig.toml") as doctor:
        doctor.process.wait()
    assert note["text"] in doctor.out
