//! Reading facts about processes from Linux's `/proc`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use selfcycle_cycle::Time;

use super::limits::RESOURCES;
use super::{Endpoint, Invocation, Limits, Privileges, Process, ProcessId};

pub fn pids() -> Vec<i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

pub fn process(pid: i32) -> Option<Process> {
    // One read, since `ProcessTable` calls this function for every process on the machine.
    let mut buffer = [0; 1024];
    let length = File::open(format!("/proc/{pid}/stat"))
        .ok()?
        .read(&mut buffer)
        .ok()?;
    let stat = String::from_utf8_lossy(&buffer[..length]);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    // A field's index is its number in proc_pid_stat(5), less three.
    let fields: Vec<&str> = rest.splitn(21, ' ').collect();
    let number = |index: usize| fields.get(index)?.parse().ok();
    let state = *fields.first()?;
    let flags: u32 = fields.get(6)?.parse().ok()?;
    let has_exited = matches!(state, "Z" | "X");
    // An exiting process runs no more code of its own, though freeing its memory can take another
    // 10 ms.
    let is_exiting = flags & libc::PF_EXITING as u32 != 0;
    if has_exited || is_exiting {
        return None;
    }
    Some(Process {
        id: ProcessId {
            pid,
            start: fields.get(19)?.parse().ok()?,
        },
        name: name.to_owned(),
        parent: number(1)?,
        group: number(2)?,
        session: number(3)?,
        foreground: number(5)?,
        tty: number(4).and_then(|device: i32| pseudo_terminal(device as libc::dev_t)),
        stopped: state == "T",
    })
}

fn pseudo_terminal(device: libc::dev_t) -> Option<String> {
    const PTS_MAJOR: u32 = 136;
    (libc::major(device) == PTS_MAJOR).then(|| format!("pts/{}", libc::minor(device)))
}

pub fn memory_bytes(pid: i32) -> Option<u64> {
    Some(u64::from(Status::of(pid)?.numbers("VmRSS").next()?) * 1024)
}

pub fn discards_output(pid: i32) -> bool {
    fs::read_link(format!("/proc/{pid}/fd/1")).is_ok_and(|file| file.as_os_str() == "/dev/null")
}

/// The process's working folder.
pub fn folder(pid: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

pub fn open_files(pid: i32) -> Vec<PathBuf> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd"))
        .into_iter()
        .flatten();
    descriptors
        .filter_map(|entry| fs::read_link(entry.ok()?.path()).ok())
        .collect()
}

pub fn invocation(pid: i32) -> Option<Invocation> {
    let args = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    let env = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let args = args.strip_suffix(&[0]).unwrap_or(&args);
    Some(Invocation::new(
        args.split(|byte| *byte == 0),
        env.split(|byte| *byte == 0),
    ))
}

/// Whether a record that names this pid was written by the process `id`, and not by an earlier
/// holder of the pid. `ticks` is the record's start time, in the form that `/proc` uses.
pub fn start_matches(id: ProcessId, ticks: Option<&str>, _written: Time) -> bool {
    ticks.is_none_or(|ticks| ticks == id.start.to_string())
}

pub fn boot() -> String {
    BOOT.clone()
}

/// Identifies this boot. Includes the start time of pid 1, since a restarted container keeps the
/// kernel's boot id.
static BOOT: LazyLock<String> = LazyLock::new(|| {
    let kernel = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!(
        "{}:{}",
        kernel.trim(),
        process(1).map_or(0, |first| first.id.start)
    )
});

pub fn user(pid: i32) -> Option<u32> {
    Status::of(pid)?.numbers("Uid").nth(1)
}

pub fn privileges(pid: i32) -> Option<Privileges> {
    let status = Status::of(pid)?;
    let number = |name: &str| status.numbers(name).next().unwrap_or(0);
    let bits = |name: &str| {
        status
            .field(name)
            .and_then(|digits| u64::from_str_radix(digits, 16).ok())
    };
    let label = fs::read_to_string(format!("/proc/{pid}/attr/current")).unwrap_or_default();
    let label = label.trim_end_matches(['\n', '\0']);
    Some(Privileges {
        user: status.numbers("Uid").nth(1)?,
        groups: Some(
            status
                .numbers("Gid")
                .chain(status.numbers("Groups"))
                .collect(),
        ),
        no_new_privileges: number("NoNewPrivs") == 1,
        // Before Linux 5.9 there is no count, only whether there are any filters.
        seccomp_filters: number("Seccomp_filters").max(number("Seccomp").min(1)),
        capabilities: bits("CapEff")?,
        capability_bound: bits("CapBnd")?,
        security_profile: (!label.is_empty() && !label.contains("unconfined"))
            .then(|| label.into()),
        namespaces: namespaces(pid),
        shared_namespaces: BTreeMap::new(),
        boot: BOOT.clone(),
    })
}

/// Empty for a process that we may not inspect.
fn namespaces(pid: i32) -> BTreeMap<String, String> {
    let kinds = ["cgroup", "ipc", "mnt", "net", "pid", "user", "uts"];
    let files = kinds.iter().map(|kind| {
        (
            format!("{kind} namespace"),
            format!("/proc/{pid}/ns/{kind}"),
        )
    });
    let files = files.chain([("root folder".into(), format!("/proc/{pid}/root"))]);
    let id = |file: String| {
        let metadata = fs::metadata(file).ok()?;
        Some(format!("{}:{}", metadata.dev(), metadata.ino()))
    };
    files
        .filter_map(|(name, file)| Some((name, id(file)?)))
        .collect()
}

pub fn limits(pid: i32) -> Limits {
    let umask =
        Status::of(pid).and_then(|status| u32::from_str_radix(status.field("Umask")?, 8).ok());
    let finite = |limit: u64| (limit != libc::RLIM64_INFINITY).then_some(limit);
    let resources = RESOURCES.iter().filter_map(|(name, resource)| {
        let mut limit = libc::rlimit64 {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: with no new limit, the call only fills in `limit`.
        let result = unsafe { libc::prlimit64(pid, *resource as _, std::ptr::null(), &mut limit) };
        if result != 0 {
            return None;
        }
        let soft_and_hard = (finite(limit.rlim_cur), finite(limit.rlim_max));
        Some((name.to_string(), soft_and_hard))
    });
    Limits {
        umask,
        nice: None,
        resources: resources.collect(),
    }
}

/// The text of `/proc/<pid>/status`.
struct Status(String);

impl Status {
    fn of(pid: i32) -> Option<Status> {
        let bytes = fs::read(format!("/proc/{pid}/status")).ok()?;
        Some(Status(String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.0
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
            .map(str::trim)
    }

    fn numbers(&self, name: &str) -> impl Iterator<Item = u32> {
        self.field(name)
            .unwrap_or_default()
            .split_whitespace()
            .filter_map(|number| number.parse().ok())
    }
}

/// The program's path if the file still exists. Otherwise the `/proc` link, which reaches a file
/// that an upgrade removed.
pub fn program(pid: i32) -> Option<PathBuf> {
    let link = PathBuf::from(format!("/proc/{pid}/exe"));
    let path = fs::read_link(&link).ok()?;
    Some(if path.exists() { path } else { link })
}

/// Whether the process is running this very file. The kernel lets nobody write to a running
/// program.
pub fn is_running(process: ProcessId, program: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let running = identity(Path::new(&format!("/proc/{}/exe", process.pid)));
    running.is_some() && running == identity(program) && process.is_alive()
}

/// How long ago the process was forked. An `exec` does not count as a new start.
pub fn age(process: ProcessId) -> Option<Duration> {
    // The kernel reports start times in hundredths of a second on every architecture.
    const TICK: Duration = Duration::from_millis(10);
    let uptime = fs::read_to_string("/proc/uptime").ok()?;
    let uptime = Duration::try_from_secs_f64(uptime.split(' ').next()?.parse().ok()?).ok()?;
    Some(uptime.saturating_sub(TICK.mul_f64(process.start as f64)))
}

pub fn listening_on(pid: i32) -> Vec<Endpoint> {
    const TCP_LISTENS: &str = "0A";
    const UNIX_LISTENS: &str = "00010000";
    let socket_inode = |file: PathBuf| {
        let inode = file.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?;
        Some(inode.to_owned())
    };
    let inodes: Vec<String> = open_files(pid)
        .into_iter()
        .filter_map(socket_inode)
        .collect();
    if inodes.is_empty() {
        return Vec::new();
    }
    let is_own = |inode: &str| inodes.iter().any(|own| own == inode);
    // The columns are described in proc_net(5).
    let endpoint = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, _, _, UNIX_LISTENS, _, _, inode, path] if is_own(inode) => {
            Some(Endpoint::Socket(path.into()))
        }
        [_, local, _, TCP_LISTENS, _, _, _, _, _, inode, ..] if is_own(inode) => {
            u16::from_str_radix(local.rsplit(':').next()?, 16)
                .ok()
                .map(Endpoint::Port)
        }
        _ => None,
    };
    let tables = ["tcp", "tcp6", "unix"]
        .map(|name| fs::read_to_string(format!("/proc/{pid}/net/{name}")).unwrap_or_default());
    tables
        .iter()
        .flat_map(|table| table.lines())
        .filter_map(endpoint)
        .collect()
}
