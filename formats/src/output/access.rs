//! Passes the owner and the permissions of a file on to the one that will replace it.
//!
//! At no moment can anyone open the new file who could not open the older one.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

/// Creates a file to read and write at `path`, which must be free, and which is to take the place of `older`.
pub fn create_successor(path: &Path, older: &Path) -> io::Result<File> {
    succeed(older, |mode| File::options().read(true).write(true).create_new(true).mode(mode).open(path))
}

/// `create` makes a file with some permissions, less the umask.
pub(super) fn succeed(older: &Path, create: impl FnOnce(u32) -> io::Result<File>) -> io::Result<File> {
    match fs::metadata(older) {
        Ok(metadata) => create(0o600).inspect(|file| inherit(file, older, &metadata)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => create(0o666),
        Err(cause) => Err(cause),
    }
}

/// Only root can give a file away, and only a member can give it to a group. Where that fails, or the file system has no
/// permissions, the file stays more private than the older one.
fn inherit(file: &File, older: &Path, metadata: &Metadata) {
    let group = Some(metadata.gid());
    _ = fchown(file, Some(metadata.uid()), group).or_else(|_| fchown(file, None, group));
    let has_group = file.metadata().is_ok_and(|own| own.gid() == metadata.gid());
    let mode = metadata.mode() & 0o777;
    let mode = if has_group && copy_acl(file, older) { mode } else { mode & (0o707 | mode << 3 & 0o070) };
    _ = file.set_permissions(Permissions::from_mode(mode));
}

/// Says whether the file then has the access control list of the older one, and none from its folder.
#[cfg(target_os = "linux")]
fn copy_acl(file: &File, older: &Path) -> bool {
    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};
    use rustix::io::Errno;

    const NAME: &str = "system.posix_acl_access";
    // A list of a thousand entries fits.
    let mut list = [0; 8 << 10];
    match getxattr(older, NAME, &mut list[..]) {
        Ok(length) => fsetxattr(file, NAME, &list[..length], XattrFlags::empty()).is_ok(),
        Err(Errno::NODATA) => matches!(fremovexattr(file, NAME), Ok(()) | Err(Errno::NODATA)),
        Err(cause) => cause == Errno::NOTSUP,
    }
}

#[cfg(not(target_os = "linux"))]
fn copy_acl(_: &File, _: &Path) -> bool {
    true
}
