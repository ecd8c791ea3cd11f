"""Makes an installed tree fit for a wheel: no symlinks, and the libraries that it needs inside.

    bundle.py PATCHELF PREFIX EXTENSION

Each copied library gets a SONAME of its own, since the process may have another of the old name:
PyTorch brings its own libgomp.so.1.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

# What every Linux that runs Python has, as in the manylinux policies.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+))\.so")


def output(*command: str | Path) -> str:
    """Runs a command, and returns what it prints."""
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def is_elf(path: Path) -> bool:
    """Whether it is a program or a library."""
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def drop_symlinks(lib: Path) -> None:
    """Removes the names that -l looks for, and has pkg-config name the real files."""
    for link in filter(Path.is_symlink, list(lib.glob("lib*.so"))):
        option = re.compile(rf"-l{re.escape(link.stem[3:])}(?!\S)")
        for module in lib.glob("pkgconfig/*.pc"):
            module.write_text(option.sub(f"-l:{link.readlink()}", module.read_text()))
        link.unlink()


def outside_libraries(files: list[Path], prefix: Path) -> dict[str, Path]:
    """What the files need, at any depth, by SONAME."""
    found = {}
    for file in files:
        for name, path in re.findall(r"(\S+) => (.+?)(?: \(0x\w+\))?$", output("ldd", file), re.M):
            if path == "not found":
                sys.exit(f"{file.name} needs {name}: add its folder to LD_LIBRARY_PATH")
            if not SYSTEM.match(name) and not (prefix / "lib" / name).exists():
                found[name] = Path(path).resolve()
    return found


def debian_licences(library: Path) -> list[Path]:
    """The terms of the Debian package that a library comes from."""
    if not shutil.which("dpkg-query"):
        return []
    query = ["dpkg-query", "--search", f"*/{library.name}"]
    package = subprocess.run(query, capture_output=True, text=True).stdout.partition(":")[0]
    return list(Path("/usr/share/doc").glob(f"{package}/copyright")) if package else []


def conda_licences(library: Path) -> list[Path]:
    """The terms of the conda package that it comes from, or else of the wheel."""
    prefix = library.parents[1]
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_bytes())
        if f"lib/{library.name}" in package["files"]:
            shipped = [prefix / file for file in package["files"] if "licenses/" in file]
            return [*shipped, *Path(package["extracted_package_dir"]).glob("info/licenses/**/*")]
    for wheel in distributions(path=[str(path) for path in prefix.glob("lib/*/site-packages")]):
        files = [Path(str(file.locate())).resolve() for file in wheel.files or ()]
        if library in files:
            return [file for file in files if re.match("LICEN[CS]E|THIRD-PARTY", file.name)]
    return []


def copy_licences(library: Path, folder: Path) -> None:
    """Copies the terms under which a library may be passed on."""
    is_conda = (library.parents[1] / "conda-meta").is_dir()
    found = conda_licences(library) if is_conda else debian_licences(library)
    files = [file for file in found if file.is_file()]
    if not files:
        print(f"Tenon: add the licence of {library} before passing this wheel on", file=sys.stderr)
    for file in files:
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / file.name)


def bundle(patchelf: str, prefix: Path, extension: Path) -> None:
    """Copies the outside libraries into lib/, and points every file at the copies."""
    lib = prefix / "lib"
    drop_symlinks(lib)
    candidates = [*(prefix / "bin").iterdir(), *lib.rglob("*")]
    files = [extension, *(path for path in candidates if path.is_file() and is_elf(path))]
    renamed = {}
    for name, source in outside_libraries(files, prefix).items():
        digest = hashlib.sha256(source.read_bytes()).hexdigest()[:8]
        renamed[name] = name.replace(".so", f"-tenon-{digest}.so", 1)
        files.append(Path(shutil.copyfile(source, lib / renamed[name])))
        output(patchelf, "--set-soname", renamed[name], files[-1])
        copy_licences(source, prefix / "share/doc/tenon/bundled" / name.partition(".so")[0])
    for file in files:
        for name in renamed.keys() & output(patchelf, "--print-needed", file).split():
            output(patchelf, "--replace-needed", name, renamed[name], file)
        output(patchelf, "--set-rpath", f"$ORIGIN/{os.path.relpath(lib, file.parent)}", file)


if __name__ == "__main__":
    bundle(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
