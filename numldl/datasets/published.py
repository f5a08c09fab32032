"""Published data sets, as MATLAB files with `features`, and `labels` or `raw_data`."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import numpy as np
import xarray as xr
lazy from scipy.io import loadmat

from .._checks import optional
from .._output.results import axis, labelled_result
from ..simplex import proj
from ._catalogue import BASE_URL, CLASSES, HASHES


def load_dataset(
    name: str,
    dir: str | os.PathLike[str] = "dataset",
    *,
    normalize: bool = True,
    base_url: str = BASE_URL,
) -> tuple[xr.DataArray, xr.DataArray]:
    """Read ``<dir>/<name>.mat``, after downloading it if it is absent.

    A file with ``raw_data`` in place of ``labels`` has regression targets. A row of those that is
    not negative and not all 0 is divided by its sum, and any other is projected on the simplex.

    Parameters
    ----------
    name : str
        A data set of PyLDL's collection, such as ``"SJAFFE"``, or a file of your own.
    dir : path, default "dataset"
        The folder of the files.
    normalize : bool, default True
        Rescale each row to sum to 1: FG-Net's sum to as little as 0.57. A row of zeros becomes NaN.
        False gives the file's own numbers.
    base_url : str, optional
        As in :func:`download_dataset`.

    Returns
    -------
    X, D : xarray.DataArray
        ``(sample, feature)`` and ``(sample, class)``.

    Examples
    --------
    >>> import scipy.io, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     scipy.io.savemat(f"{folder}/mine.mat", {"features": [[0.1]], "labels": [[1, 3]]})
    ...     X, D = load_dataset("mine", folder)
    >>> D.values
    array([[0.25, 0.75]])
    """
    path = Path(dir).expanduser() / _file_name(name)
    if not path.exists():
        download_dataset(name, path, base_url=base_url)
    features, labels, raw = _read(path, str(path))
    if normalize and raw:
        shares = (labels >= 0).all(axis=1) & labels.any(axis=1)
        labels[~shares] = proj(labels[~shares]).values
    if normalize:
        if (labels < -1e-6).any() or np.isinf(labels).any():
            raise ValueError(
                f"{path} has negative or infinite labels, which cannot be rescaled: pass "
                "normalize=False"
            )
        with np.errstate(invalid="ignore"):
            labels = labels / labels.sum(axis=1, keepdims=True)
    known = len(CLASSES.get(name, ())) == labels.shape[1]
    classes = [axis("class", CLASSES[name])] if known else []
    attrs = {"dataset": name, "normalize": int(normalize)}
    return (
        labelled_result(features, ("sample", "feature"), name="features", attrs={"dataset": name}),
        labelled_result(labels, ("sample", "class"), None, classes, "labels", attrs),
    )


def download_dataset(
    name: str,
    dataset_path: str | os.PathLike[str],
    *,
    base_url: str = BASE_URL,
    timeout: float = 30,
) -> Path:
    """Download a data set, unless a good copy is there. A failure leaves the disk as it was.

    This needs the ``data`` extra. The file is checked against its SHA-256 where that is known, and
    must in any case be readable.

    Parameters
    ----------
    name : str
        A data set of PyLDL's collection, or any that ``base_url`` has.
    dataset_path : path
        The file to write; or a folder for ``<name>.mat``, if it is one or has no suffix.
    base_url : str, optional
        The web folder of the files. By default PyLDL's on GitHub, at a fixed commit.
    timeout : float, default 30
        The seconds of silence after which to give up.

    Returns
    -------
    pathlib.Path
        The file.

    Examples
    --------
    >>> download_dataset("sjaffe", "dataset/sjaffe.mat")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: name 'sjaffe' is unknown. The known data sets are FG-Net, Flickr, ...
    """
    file_name, path = _file_name(name), Path(dataset_path).expanduser()
    is_folder = path.is_dir() or os.fspath(dataset_path).endswith(("/", os.sep))
    is_folder = is_folder or not (path.suffix or path.exists())
    path = path / file_name if is_folder else path
    known = "" if name in HASHES else f" The known data sets are {', '.join(HASHES)}."
    if known and base_url == BASE_URL:
        raise ValueError(f"name {name!r} is unknown.{known}")
    pooch = optional("pooch", "data")
    url = f"{base_url.rstrip('/')}/{quote(file_name)}"
    optional("tqdm", "data")

    def fetch(url: str, temporary: str, owner: object) -> None:
        Path(temporary).unlink()  # it is private, and a new file has the user's own permissions
        pooch.HTTPDownloader(progressbar=True, timeout=timeout)(url, temporary, owner)
        _read(Path(temporary), "the download")

    if path.exists() and HASHES.get(name) is None:  # pooch would keep it unseen
        _read(path, str(path))
    new_folders = [folder for folder in path.parents if not folder.exists()]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        pooch.retrieve(url, HASHES.get(name), path.name, path.parent, downloader=fetch)
    except (OSError, ValueError) as error:
        raise OSError(
            f"could not download {name} from {url}: {error}. Try again, or put the file at {path} "
            f"by hand.{known}"
        ) from error
    finally:
        for folder in new_folders:
            with suppress(OSError):  # it is not empty
                folder.rmdir()
    return path


def _file_name(name: str) -> str:
    plain = isinstance(name, str) and re.fullmatch(r"\w[\w .+()-]*", name)
    if not plain or name.endswith(".mat"):
        raise ValueError(
            f"name must be a bare name such as 'SJAFFE', with no folder or suffix, not {name!r}"
        )
    return f"{name}.mat"


def _read(path: Path, what: str) -> tuple[np.ndarray, np.ndarray, bool]:
    """The features, the labels, and whether those are raw."""
    names = ["features", "labels", "raw_data"]
    with path.open("rb") as file:
        try:
            contents = loadmat(file, spmatrix=False, variable_names=names)
        except Exception as error:  # a damaged file can raise nearly anything
            raise ValueError(
                f"{what} is not a readable MATLAB file ({error}). Delete it to download it again, "
                "or save it with -v7"
            ) from error
    matrices, raw = [], "raw_data" in contents and "labels" not in contents
    for key in ("features", "raw_data" if raw else "labels"):
        matrix = contents.get(key)
        matrix = matrix.toarray() if hasattr(matrix, "toarray") else matrix
        if matrix is None or matrix.ndim != 2 or matrix.dtype.kind not in "fiub":
            raise ValueError(
                f"{what} has no numeric matrix {key!r}: it needs 'features', and 'labels' or "
                "'raw_data'"
            )
        matrices.append(matrix)
    features, labels = matrices
    if len(features) != len(labels):
        raise ValueError(f"{what} has {len(features)} rows of features but {len(labels)} of labels")
    return features, labels.astype(np.float64), raw
