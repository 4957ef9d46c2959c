//! Where a path is: on which kind of file system, and in which app's bundle.

use std::path::Path;

use rustix::fs::StatVfsMountFlags;

pub const BUNDLE_ID: &str = "dev.selfcycle.desktop";

/// SQLite's write-ahead log needs memory that all its users share, which two machines cannot.
#[cfg(target_os = "macos")]
pub fn is_on_network(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|volume| volume.f_flags & libc::MNT_LOCAL as u32 == 0)
}

/// SQLite's write-ahead log needs memory that all its users share, which two machines cannot.
#[cfg(target_os = "linux")]
pub fn is_on_network(path: &Path) -> bool {
    /// NFS, SMB, CIFS, SMB 2, AFS, Ceph and Lustre, as `statfs(2)` names them.
    const NETWORK_TYPES: [u32; 7] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x5346_414f,
        0x00c3_6400,
        0x0bd0_0bd0,
    ];
    rustix::fs::statfs(path).is_ok_and(|volume| NETWORK_TYPES.contains(&(volume.f_type as u32)))
}

/// Fails for a program whose path will soon vanish: on a Mac's disk image, or in the random folder
/// from which macOS runs a downloaded app until it is moved.
pub fn require_lasting_place(program: &Path) -> Result<(), String> {
    let is_read_only = rustix::fs::statvfs(program)
        .is_ok_and(|volume| volume.f_flag.contains(StatVfsMountFlags::RDONLY));
    if will_vanish(program, is_read_only) {
        return Err("Selfcycle is running from its disk image or download, at a path that will not last; move it to Applications, and open it there".into());
    }
    Ok(())
}

fn will_vanish(program: &Path, is_read_only: bool) -> bool {
    (program.starts_with("/Volumes") && is_read_only)
        || program.iter().any(|folder| folder == "AppTranslocation")
}

/// The `.app` folder that the program is in.
pub fn bundle_of(program: &Path) -> Option<&Path> {
    let folder = program
        .parent()
        .filter(|folder| folder.ends_with("Contents/MacOS"))?;
    let bundle = folder.ancestors().nth(2)?;
    (bundle.extension()? == "app").then_some(bundle)
}

/// How many more bytes we may write to the folder's disk.
pub fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_disk_image_and_a_translocated_app_will_vanish() {
        for (folder, is_read_only, expected) in [
            ("/Applications", false, false),
            ("/Volumes/Selfcycle", true, true),
            ("/Volumes/Second disk/Applications", false, false),
            ("/private/var/folders/x/T/AppTranslocation/1F/d", true, true),
            ("/nix/store/x", true, false),
        ] {
            let program = Path::new(folder).join("Selfcycle.app/Contents/MacOS/selfcycle");
            assert_eq!(will_vanish(&program, is_read_only), expected, "{folder}");
        }
    }

    #[test]
    fn a_bare_program_has_no_bundle() {
        let bundle = |program| bundle_of(Path::new(program)).and_then(Path::to_str);
        assert_eq!(bundle("/a/S.app/Contents/MacOS/s"), Some("/a/S.app"));
        assert_eq!(bundle("/a/S.app/target/release/s"), None);
        assert_eq!(bundle("/a/Contents/MacOS/s"), None);
    }
}
