# shellcheck shell=bash
# Installs the system packages of scripts/packages.txt.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Prints the packages of these groups, each with the reason for it.
list_packages() {
  local group package reason
  while read -r group package reason; do
    if [[ -n $group && " $* " == *" $group "* ]]; then
      echo "$package $reason"
    fi
  done <"$root/scripts/packages.txt"
}

is_installed() {
  dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

is_available() {
  [[ $(LC_ALL=C apt-cache policy "$1") == *"Candidate: "[0-9]* ]]
}

# llvm_version TEST PACKAGE...: prints the oldest N for which all that end in -N pass the test, or N.
llvm_version() {
  local version package
  for version in {15..30}; do
    for package in "${@:2}"; do
      [[ $package != *-N ]] || "$1" "${package%N}$version" || continue 2
    done
    echo "$version"
    return
  done
  echo N
}

apt_get() {
  local as_root=()
  if ((EUID != 0)); then
    as_root=(sudo)
  fi
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l \
    apt-get --yes --quiet -o DPkg::Lock::Timeout=300 "$@" </dev/null >&2
}

# Without apt, names what is wanted. CMake goes on to name each library that it cannot find.
check_without_apt() {
  local tool missing=()
  say "This system has no apt. Its own versions of these Debian packages are needed:"
  list_packages "$@" | sed 's/ /: /; s/^/  /' >&2
  for tool in "${CC:-cc}" cmake ninja pkg-config jq; do
    has "$tool" || missing+=("$tool")
  done
  ((${#missing[@]} == 0)) || die "please install: ${missing[*]}"
}

# install_packages GROUP...: installs those of their packages that are missing.
install_packages() {
  if ! has apt-get || ! has dpkg-query; then
    check_without_apt "$@"
    return
  fi
  local package version wanted missing=() available=()
  mapfile -t wanted < <(list_packages "$@" | cut -d ' ' -f 1 | awk '!seen[$0]++')
  version=$(llvm_version is_installed "${wanted[@]}")
  for package in "${wanted[@]/%-N/-$version}"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)) && ! has sudo; then
    version=$(llvm_version is_available "${missing[@]}")
    die "as root, run: apt-get install ${missing[*]/%-N/-$version}"
  fi

  say "Some packages are missing: updating the package lists"
  apt_get update || echo "Going on with the package lists that there are." >&2
  version=$(llvm_version is_available "${missing[@]}")
  for package in "${missing[@]/%-N/-$version}"; do
    if is_available "$package"; then
      available+=("$package")
    else
      echo "This release has no $package, so whatever needs it is left out." >&2
    fi
  done
  ((${#available[@]} > 0)) || return 0
  say "Installing ${available[*]}"
  apt_get install --no-install-recommends "${available[@]}"
}
