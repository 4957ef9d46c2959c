//! Keeping a process small while it waits.

/// Unmaps the pages of our code and constants, and of our libraries'. Most were needed only at the
/// start, and Linux maps far more of them than it is asked for. Any page that is needed again comes
/// back from the file cache.
#[cfg(target_os = "linux")]
pub fn release_code_pages() {
    use libc::{c_int, c_void, dl_phdr_info};

    unsafe extern "C" fn release(object: *mut dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description of an object, which stays loaded meanwhile.
        let (base, segments) = unsafe {
            let object = &*object;
            (
                object.dlpi_addr as usize,
                std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()),
            )
        };
        // SAFETY: `sysconf` has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        for segment in segments {
            if segment.p_type != libc::PT_LOAD || segment.p_flags & libc::PF_W != 0 {
                continue;
            }
            // Whole pages only, since the next segment may share the last page.
            let first = base + segment.p_vaddr as usize;
            let start = first.next_multiple_of(page);
            let length = (first + segment.p_memsz as usize).saturating_sub(start) / page * page;
            // SAFETY: a segment that is not writable equals its file, so the same bytes come back.
            unsafe { libc::madvise(start as *mut c_void, length, libc::MADV_DONTNEED) };
        }
        0
    }

    // SAFETY: `release` takes no data, and loads no library.
    unsafe { libc::dl_iterate_phdr(Some(release), std::ptr::null_mut()) };
}

/// macOS does not count such pages against a process.
#[cfg(not(target_os = "linux"))]
pub fn release_code_pages() {}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    static TABLE: [u8; 1 << 22] = [7; 1 << 22];

    fn mapped_kilobytes() -> usize {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find(|line| line.starts_with("RssFile:"));
        line.unwrap()
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse()
            .unwrap()
    }

    #[test]
    fn constants_leave_memory_and_come_back_unchanged() {
        let is_whole = || {
            std::hint::black_box(&TABLE)
                .iter()
                .step_by(512)
                .all(|byte| *byte == 7)
        };
        assert!(is_whole());
        let before = mapped_kilobytes();
        release_code_pages();
        assert!(mapped_kilobytes() < before);
        assert!(is_whole());
    }
}
