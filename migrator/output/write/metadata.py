"""Give one open file the extended attributes, owner and mode of another."""

import errno
import os
import stat
import sys
from contextlib import suppress

_ACL = "system.posix_acl_access"
# These vouch for the old contents, so the kernel drops or recomputes them in any edit.
_TIED_TO_CONTENTS = ("security.capability", "security.evm", "security.ima")
_COPYFILE_ACL_AND_XATTR = 1 << 0 | 1 << 2  # From macOS's <copyfile.h>.


def copy_metadata(source: int, target: int) -> None:
    """Make `target` like `source`. An attribute that cannot be carried over is an OSError."""
    # The attributes come first, since setting one needs the access that the rest may take away.
    if sys.platform == "darwin":
        _copy_with_fcopyfile(source, target)
    elif hasattr(os, "listxattr"):
        _copy_attributes(source, target)
    wanted, present = os.fstat(source), os.fstat(target)
    if (present.st_uid, present.st_gid) != (wanted.st_uid, wanted.st_gid):
        # Only root may give a file away, but a member of its group can still keep that.
        with suppress(OSError):
            os.fchown(target, -1, wanted.st_gid)
            os.fchown(target, wanted.st_uid, -1)
    # After the owner, since changing that clears the set-id bits.
    if present.st_mode != wanted.st_mode:
        os.fchmod(target, stat.S_IMODE(wanted.st_mode))


def _attributes(descriptor: int) -> dict[str, bytes]:
    try:
        names = os.listxattr(descriptor)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}
    return {name: os.getxattr(descriptor, name) for name in names if name not in _TIED_TO_CONTENTS}


def _copy_attributes(source: int, target: int) -> None:
    """Change only what differs, so that undoing a write needs no free space."""
    wanted, present = _attributes(source), _attributes(target)
    # The ACL is last because it sets the mode too.
    for name in sorted(wanted.keys() | present.keys(), key=lambda name: (name == _ACL, name)):
        try:
            if name in wanted:
                if wanted[name] != present.get(name):
                    os.setxattr(target, name, wanted[name])
            elif not name.startswith("security."):
                # A new file inherits its folder's default ACL, which the original may not have.
                os.removexattr(target, name)
        except OSError as error:
            reason = f"its extended attribute {name!r} cannot be kept: {error.strerror}"
            raise OSError(error.errno, reason) from error


def _copy_with_fcopyfile(source: int, target: int) -> None:
    """Python has no calls for attributes on macOS, but it has the one that shutil copies with."""
    fcopyfile = getattr(sys.modules["posix"], "_fcopyfile", None)
    if fcopyfile is None:
        return
    try:
        fcopyfile(source, target, _COPYFILE_ACL_AND_XATTR)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
