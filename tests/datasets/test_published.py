"""Data sets on disk, and from a server that these tests start on 127.0.0.1."""

import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from scipy.io import loadmat, savemat
from scipy.sparse import csc_array

from numldl import download_dataset, load_dataset
from numldl.datasets._catalogue import HASHES

from ..helpers import close, finish, start_python


def mat_file(**variables):
    buffer = io.BytesIO()
    savemat(buffer, variables)
    return buffer.getvalue()


GOOD = mat_file(features=np.eye(2, 300), labels=[[1, 3], [0.2, 0.2]])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        behaviour = self.path.split("/")[1]
        if behaviour == "missing":
            return self.send_error(404)
        if behaviour == "together":
            self.server.both_asked.wait(100)
        body = b"<html>Sign in</html>" if behaviour == "portal" else GOOD
        self.send_response(200)
        if behaviour != "cut-unsized":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:1000] if behaviour in ("cut", "cut-unsized", "stall") else body)
        if behaviour == "stall":
            self.server.done.wait(30)

    def log_message(self, *_):
        pass


@pytest.fixture
def url(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.done, server.both_asked = threading.Event(), threading.Barrier(2)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.done.set()
        server.shutdown()


def test_success(url, tmp_path, monkeypatch):
    monkeypatch.setitem(HASHES, "Movie", hashlib.sha256(GOOD).hexdigest())
    X, D = load_dataset("Movie", tmp_path / "new", base_url=f"{url}/good")
    assert (X.dims, D.dims) == (("sample", "feature"), ("sample", "class"))
    close(D, [[0.25, 0.75], [0.5, 0.5]])
    close(
        load_dataset("Movie", tmp_path / "new", normalize=False, base_url=f"{url}/missing")[1],
        [[1, 3], [0.2, 0.2]],
    )
    assert (
        download_dataset("Movie", tmp_path / "new", base_url=f"{url}/missing").read_bytes() == GOOD
    )


@pytest.mark.parametrize(
    ("name", "behaviour", "message"),
    [
        ("Flickr", "missing", "404"),
        ("Flickr", "cut", "IncompleteRead"),
        ("Flickr", "cut-unsized", "not a readable MATLAB file"),
        ("Flickr", "portal", "not a readable MATLAB file"),
        ("Flickr", "stall", "timed out"),
        ("Movie", "good", "SHA256"),
        ("mine", "missing", "known data sets are FG-Net"),
    ],
)
def test_a_failure_leaves_no_file(url, tmp_path, name, behaviour, message):
    with pytest.raises(OSError, match=f"(?s)could not download {name}.*{message}"):
        download_dataset(name, tmp_path / "file.mat", base_url=f"{url}/{behaviour}", timeout=1)
    assert not list(tmp_path.iterdir())


def test_a_failure_harms_no_file(url, tmp_path):
    (tmp_path / "Movie.mat").write_bytes(GOOD)  # readable, but not the published one
    with pytest.raises(OSError, match="could not download"):
        download_dataset("Movie", tmp_path, base_url=f"{url}/cut")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [GOOD]


def test_two_processes_at_once(url, tmp_path):
    code = f"""
        import numldl
        print(numldl.load_dataset("Flickr", "data", base_url="{url}/together")[1].shape)
    """
    processes = [start_python(code, tmp_path, name) for name in ("first", "second")]
    assert [finish(process) for process in processes] == ["(2, 2)"] * 2
    assert [path.read_bytes() for path in (tmp_path / "data").iterdir()] == [GOOD]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "not a readable MATLAB file"),
        (GOOD[:500], "not a readable MATLAB file"),
        (mat_file(features=np.eye(2)), "no numeric matrix 'labels'"),
        (mat_file(features=np.eye(2), labels=np.eye(3)), "2 rows of features but 3"),
        (mat_file(features=np.eye(2), labels=-np.eye(2)), "negative"),
    ],
    ids=range(5),
)
def test_a_bad_local_file_is_named(url, tmp_path, contents, message):
    (tmp_path / "mine.mat").write_bytes(contents)
    with pytest.raises(ValueError, match=rf"mine\.mat .*{message}"):
        load_dataset("mine", tmp_path, base_url=f"{url}/good")


@pytest.mark.parametrize("name", ["../SJAFFE", "a/b", "a\\b", "", "SJAFFE.mat"])
def test_a_name_is_never_a_path(url, tmp_path, name):
    with pytest.raises(ValueError, match="bare name"):
        load_dataset(name, tmp_path, base_url=f"{url}/good")


def test_an_unknown_name_lists_the_known_ones(tmp_path):
    with pytest.raises(ValueError, match=r"unknown.*SJAFFE"):
        load_dataset("sjaffe", tmp_path)


def test_real_files(data_dir):
    assert load_dataset("SJAFFE", data_dir)[1]["class"].values.tolist() == [
        "HA",
        "SA",
        "SU",
        "AN",
        "DI",
        "FE",
    ]
    close(load_dataset("FG-Net", data_dir)[1].sum("class"), np.ones(1002))
    assert hashlib.sha256((data_dir / "FG-Net.mat").read_bytes()).hexdigest() == HASHES["FG-Net"]


def test_a_download_goes_into_a_folder_with_ordinary_permissions(url, tmp_path):
    path = download_dataset("mine", tmp_path / "new" / "folder", base_url=f"{url}/good")
    (tmp_path / "ordinary").touch()
    assert path == tmp_path / "new" / "folder" / "mine.mat"
    assert path.stat().st_mode == (tmp_path / "ordinary").stat().st_mode


def test_a_failure_leaves_no_folder(url, tmp_path):
    with pytest.raises(OSError, match="404"):
        load_dataset("Flickr", tmp_path / "new" / "folder", base_url=f"{url}/missing")
    assert not list(tmp_path.iterdir())


def test_raw_data(tmp_path):
    raw = [[1, 3], [0, 0], [-0.1, 0.5], [-4, 2]]
    (tmp_path / "mine.mat").write_bytes(mat_file(features=np.eye(4), raw_data=raw))
    close(load_dataset("mine", tmp_path)[1], [[0.25, 0.75], [0.5, 0.5], [0.2, 0.8], [0, 1]])


def test_real_raw_data(data_dir):
    raw = loadmat(data_dir / "enb.mat", spmatrix=False)["raw_data"]
    assert hashlib.sha256((data_dir / "enb.mat").read_bytes()).hexdigest() == HASHES["enb"]
    close(load_dataset("enb", data_dir)[1], raw / raw.sum(1, keepdims=True))


def test_sparse_features_load_as_dense_ones_without_a_warning(tmp_path):
    content = mat_file(features=csc_array(np.eye(2, 3)), labels=[[0.5, 0.5], [0.2, 0.8]])
    (tmp_path / "sparse.mat").write_bytes(content)
    close(load_dataset("sparse", tmp_path)[0], np.eye(2, 3))
