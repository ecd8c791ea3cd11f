"""Makes an installed tree fit for a wheel: no symlinks, and the libraries that it needs inside.

    bundle.py PATCHELF PREFIX

Each copied library gets a SONAME of its own, since the process may have another of the old name:
PyTorch brings its own libgomp.so.1.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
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


def copy_licence(library: Path, folder: Path) -> None:
    """Copies the terms of the Debian package that a library comes from."""
    if shutil.which("dpkg-query"):
        query = ["dpkg-query", "--search", f"*/{library.name}"]
        package = subprocess.run(query, capture_output=True, text=True).stdout.partition(":")[0]
        terms = Path("/usr/share/doc", package, "copyright")
        if package and terms.exists():
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(terms, folder / package)
            return
    print(f"Tenon: add the licence of {library} before passing this wheel on", file=sys.stderr)


def bundle(patchelf: str, prefix: Path) -> None:
    """Copies the outside libraries into lib/, and points every file at the copies."""
    lib = prefix / "lib"
    drop_symlinks(lib)
    candidates = [*(prefix / "bin").iterdir(), *lib.rglob("*")]
    files = [path for path in candidates if path.is_file() and is_elf(path)]
    renamed = {}
    for name, source in outside_libraries(files, prefix).items():
        digest = hashlib.sha256(source.read_bytes()).hexdigest()[:8]
        renamed[name] = name.replace(".so", f"-tenon-{digest}.so", 1)
        files.append(Path(shutil.copyfile(source, lib / renamed[name])))
        output(patchelf, "--set-soname", renamed[name], files[-1])
        copy_licence(source, prefix / "share/doc/tenon/bundled")
    for file in files:
        for name in renamed.keys() & output(patchelf, "--print-needed", file).split():
            output(patchelf, "--replace-needed", name, renamed[name], file)
        output(patchelf, "--set-rpath", f"$ORIGIN/{os.path.relpath(lib, file.parent)}", file)


if __name__ == "__main__":
    bundle(sys.argv[1], Path(sys.argv[2]))
