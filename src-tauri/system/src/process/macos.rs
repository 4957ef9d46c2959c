//! Reading facts about processes from macOS's libproc and `sysctl`.
//!
//! The `libproc` crate generates its bindings only on a Mac, so `scripts/check-macos.sh` would fail
//! on Linux with that crate.

use std::ffi::{OsString, c_int};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr;
use std::time::{Duration, UNIX_EPOCH};

use selfcycle_cycle::Time;

use super::{Endpoint, Invocation, Limits, Privileges, Process, ProcessId};

pub fn pids() -> Vec<i32> {
    // SAFETY: with no buffer, the call only counts.
    let count = unsafe { libc::proc_listallpids(ptr::null_mut(), 0) };
    // Room for processes that start between the two calls.
    let mut pids = vec![0; count.max(0) as usize + 256];
    // SAFETY: the size passed is the buffer's own, in bytes.
    let count = unsafe {
        libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as c_int)
    };
    pids.truncate(count.max(0) as usize);
    pids
}

/// Reads the struct that `flavor` selects from `proc_pidinfo`.
///
/// # Safety
///
/// `T` must be the C struct that the kernel fills in for `flavor`.
unsafe fn info<T>(pid: i32, flavor: c_int) -> Option<T> {
    let mut info = MaybeUninit::<T>::uninit();
    let size = size_of::<T>() as c_int;
    // SAFETY: the kernel writes at most `size` bytes.
    let written = unsafe { libc::proc_pidinfo(pid, flavor, 0, info.as_mut_ptr().cast(), size) };
    if written != size {
        return None;
    }
    // SAFETY: the kernel wrote every byte, and the caller promises that those bytes are a `T`.
    Some(unsafe { info.assume_init() })
}

/// Readable for other users' processes too, such as the `login` above a shell.
fn short_bsd_info(pid: i32) -> Option<libc::proc_bsdshortinfo> {
    // SAFETY: this flavor fills in a `proc_bsdshortinfo`.
    unsafe { info(pid, libc::PROC_PIDT_SHORTBSDINFO) }
}

fn full_bsd_info(pid: i32) -> Option<libc::proc_bsdinfo> {
    // SAFETY: this flavor fills in a `proc_bsdinfo`.
    unsafe { info(pid, libc::PROC_PIDTBSDINFO) }
}

/// In microseconds. libproc gives no start time for another user's process, such as `login`.
fn start_time_by_sysctl(pid: i32) -> Option<u64> {
    /// `kinfo_proc` of <sys/sysctl.h>, which the libc crate lacks. It has 648 bytes.
    #[repr(C)]
    struct KernelInfo {
        start: libc::timeval,
        _rest: [u8; 648 - size_of::<libc::timeval>()],
    }
    let mut info = MaybeUninit::<KernelInfo>::uninit();
    let mut size = size_of::<KernelInfo>();
    let mut name = [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid];
    // SAFETY: `name` has the four parts stated, and `size` is the buffer's own.
    let result = unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            4,
            info.as_mut_ptr().cast(),
            &mut size,
            ptr::null_mut(),
            0,
        )
    };
    if result != 0 || size != size_of::<KernelInfo>() {
        return None;
    }
    // SAFETY: the kernel wrote every byte, and `KernelInfo` holds only integers.
    let start = unsafe { info.assume_init() }.start;
    Some(start.tv_sec as u64 * 1_000_000 + start.tv_usec as u64)
}

pub fn process(pid: i32) -> Option<Process> {
    let short = short_bsd_info(pid)?;
    if short.pbsi_status == libc::SZOMB {
        return None;
    }
    let full = full_bsd_info(pid);
    let name: Vec<u8> = short
        .pbsi_comm
        .iter()
        .map(|byte| *byte as u8)
        .take_while(|byte| *byte != 0)
        .collect();
    Some(Process {
        id: ProcessId {
            pid,
            start: full
                .map(|full| full.pbi_start_tvsec * 1_000_000 + full.pbi_start_tvusec)
                .or_else(|| start_time_by_sysctl(pid))
                .unwrap_or_default(),
        },
        name: String::from_utf8_lossy(&name).into_owned(),
        parent: short.pbsi_ppid as i32,
        group: short.pbsi_pgid as i32,
        // SAFETY: takes and returns a plain number.
        session: unsafe { libc::getsid(pid) },
        foreground: full.map_or(-1, |full| full.e_tpgid as i32),
        tty: full.and_then(|full| pseudo_terminal(full.e_tdev as libc::dev_t)),
        stopped: short.pbsi_status == libc::SSTOP,
    })
}

/// Builds the name from the device number, because `devname` would search /dev for each process.
fn pseudo_terminal(device: libc::dev_t) -> Option<String> {
    const NONE: libc::dev_t = -1;
    (device != NONE && device != 0).then(|| format!("ttys{:03}", libc::minor(device)))
}

/// What Activity Monitor shows. The resident size leaves out what macOS has compressed, which is
/// most of an idle agent.
pub fn memory_bytes(pid: i32) -> Option<u64> {
    let mut usage = MaybeUninit::<libc::rusage_info_v0>::zeroed();
    // SAFETY: this flavor fills in a `rusage_info_v0`.
    let result =
        unsafe { libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V0, usage.as_mut_ptr().cast()) };
    // SAFETY: the struct began as zeros, and holds only integers.
    (result == 0).then(|| unsafe { usage.assume_init() }.ri_phys_footprint)
}

/// How long ago the process was forked. An `exec` does not count as a new start.
pub fn age(process: ProcessId) -> Option<Duration> {
    (UNIX_EPOCH + Duration::from_micros(process.start))
        .elapsed()
        .ok()
}

/// Asks `lsof`, since the libc crate lacks the structs that describe a socket.
pub fn listening_on(pid: i32) -> Vec<Endpoint> {
    let listed = std::process::Command::new("/usr/sbin/lsof")
        .args([
            "-nP",
            "-a",
            "-p",
            &pid.to_string(),
            "-i",
            "TCP",
            "-U",
            "-F",
            "n",
        ])
        .output();
    let text = listed.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
    // A socket that is connected has an arrow in its name.
    let endpoint = |row: &str| match row.strip_prefix('n').filter(|name| !name.contains("->"))? {
        path if path.starts_with('/') => Some(Endpoint::Socket(path.into())),
        address => address.rsplit(':').next()?.parse().ok().map(Endpoint::Port),
    };
    text.unwrap_or_default()
        .lines()
        .filter_map(endpoint)
        .collect()
}

pub fn discards_output(pid: i32) -> bool {
    open_file(pid, libc::STDOUT_FILENO).is_some_and(|file| file.as_os_str() == "/dev/null")
}

/// The process's working folder.
pub fn folder(pid: i32) -> Option<PathBuf> {
    // SAFETY: this flavor fills in a `proc_vnodepathinfo`.
    let folders: libc::proc_vnodepathinfo = unsafe { info(pid, libc::PROC_PIDVNODEPATHINFO) }?;
    Some(path_of(&folders.pvi_cdir))
}

pub fn open_files(pid: i32) -> Vec<PathBuf> {
    let table_size = full_bsd_info(pid).map_or(0, |info| info.pbi_nfiles as c_int);
    (0..table_size)
        .filter_map(|descriptor| open_file(pid, descriptor))
        .collect()
}

fn path_of(vnode: &libc::vnode_info_path) -> PathBuf {
    let bytes = vnode.vip_path.as_flattened().iter().map(|byte| *byte as u8);
    OsString::from_vec(bytes.take_while(|byte| *byte != 0).collect()).into()
}

fn open_file(pid: i32, descriptor: c_int) -> Option<PathBuf> {
    const PROC_PIDFDVNODEPATHINFO: c_int = 2;
    /// `vnode_fdinfowithpath` of <sys/proc_info.h>, which the libc crate lacks.
    #[repr(C)]
    struct OpenFile {
        _flags_and_offset: [u64; 3],
        vnode: libc::vnode_info_path,
    }
    let mut file = MaybeUninit::<OpenFile>::uninit();
    let size = size_of::<OpenFile>() as c_int;
    // SAFETY: the kernel writes at most `size` bytes.
    let written = unsafe {
        libc::proc_pidfdinfo(
            pid,
            descriptor,
            PROC_PIDFDVNODEPATHINFO,
            file.as_mut_ptr().cast(),
            size,
        )
    };
    if written != size {
        return None;
    }
    // SAFETY: the kernel wrote every byte, and `OpenFile` holds only integers.
    let file = unsafe { file.assume_init() };
    Some(path_of(&file.vnode))
}

pub fn invocation(pid: i32) -> Option<Invocation> {
    // SAFETY: takes and returns a plain number.
    let mut size = usize::try_from(unsafe { libc::sysconf(libc::_SC_ARG_MAX) }).ok()?;
    let mut buffer = vec![0u8; size];
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid];
    // SAFETY: `name` has the three parts stated, and `size` is the buffer's own.
    let result = unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            3,
            buffer.as_mut_ptr().cast(),
            &mut size,
            ptr::null_mut(),
            0,
        )
    };
    if result != 0 {
        return None;
    }
    // The buffer holds the count of arguments, the program's path, padding, the arguments, then the
    // environment.
    let (count, strings) = buffer[..size].split_first_chunk()?;
    let mut strings = strings
        .split(|byte| *byte == 0)
        .skip(1)
        .skip_while(|string| string.is_empty());
    let args: Vec<_> = strings
        .by_ref()
        .take(c_int::from_ne_bytes(*count) as usize)
        .collect();
    Some(Invocation::new(
        args.into_iter(),
        strings.take_while(|string| !string.is_empty()),
    ))
}

/// Whether a record that names this pid, and dates from `written`, was written by the process `id`
/// and not by an earlier holder of the pid.
pub fn start_matches(id: ProcessId, _ticks: Option<&str>, written: Time) -> bool {
    written.0 >= (id.start / 1000) as i64
}

/// Identifies this boot, by the start time of pid 1.
pub fn boot() -> String {
    process(1).map_or(0, |first| first.id.start).to_string()
}

pub fn user(pid: i32) -> Option<u32> {
    Some(short_bsd_info(pid)?.pbsi_uid)
}

/// macOS says whether a process is under a sandbox profile, but not which profile.
pub fn privileges(pid: i32) -> Option<Privileges> {
    unsafe extern "C" {
        /// In libSystem but in no public header. Browsers depend on this function.
        fn sandbox_check(
            pid: libc::pid_t,
            operation: *const libc::c_char,
            filter: c_int,
            ...
        ) -> c_int;
    }
    let user = user(pid)?;
    // SAFETY: with no operation and no filter, the call reads no further argument.
    let is_sandboxed = unsafe { sandbox_check(pid, ptr::null(), 0) } == 1;
    Some(Privileges {
        user,
        security_profile: is_sandboxed.then(|| "sandbox".into()),
        ..Privileges::default()
    })
}

/// macOS does not report another process's umask or resource limits.
pub fn limits(_: i32) -> Limits {
    Limits::default()
}

pub fn program(pid: i32) -> Option<PathBuf> {
    let mut path = vec![0u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the size passed is the buffer's own.
    let length = unsafe { libc::proc_pidpath(pid, path.as_mut_ptr().cast(), path.len() as u32) };
    path.truncate(usize::try_from(length).ok().filter(|length| *length > 0)?);
    Some(OsString::from_vec(path).into())
}

/// Always false on macOS, where a program's file can be overwritten while it runs.
pub fn is_running(_: ProcessId, _: &std::path::Path) -> bool {
    false
}
