use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use selfcycle_cycle::Time;

use super::{Invocation, Process, ProcessId};

pub fn pids() -> Vec<i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn process(pid: i32) -> Option<Process> {
    // One read, since a table does this for every process on the machine.
    let mut buffer = [0; 1024];
    let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut buffer).ok()?;
    let stat = String::from_utf8_lossy(&buffer[..length]);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    // Numbered as in proc_pid_stat(5), less three.
    let fields: Vec<&str> = rest.splitn(21, ' ').collect();
    let number = |index: usize| fields.get(index)?.parse().ok();
    let state = *fields.first().filter(|state| !matches!(**state, "Z" | "X"))?;
    // It will run no more code of its own, though freeing its memory can take 10 ms yet.
    if fields.get(6)?.parse::<u32>().ok()? & libc::PF_EXITING as u32 != 0 {
        return None;
    }
    Some(Process {
        id: ProcessId { pid, start: fields.get(19)?.parse().ok()? },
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

pub fn resident_bytes(pid: i32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

pub fn discards_output(pid: i32) -> bool {
    fs::read_link(format!("/proc/{pid}/fd/1")).is_ok_and(|file| file.as_os_str() == "/dev/null")
}

pub fn invocation(pid: i32) -> Option<Invocation> {
    let (args, env) =
        (fs::read(format!("/proc/{pid}/cmdline")).ok()?, fs::read(format!("/proc/{pid}/environ")).ok()?);
    let args = args.strip_suffix(&[0]).unwrap_or(&args);
    Some(Invocation::new(args.split(|byte| *byte == 0), env.split(|byte| *byte == 0)))
}

/// Whether a record that a process left of itself is from this one, and not an earlier holder of
/// its pid. `ticks` is the start time as `/proc` gives it.
pub fn start_matches(id: ProcessId, ticks: Option<&str>, _written: Time) -> bool {
    ticks.is_none_or(|ticks| ticks == id.start.to_string())
}

/// Whether `pid` runs in a container or sandbox that `outer` is not in.
pub fn confined_apart(pid: i32, outer: i32) -> bool {
    confinement(pid).zip(confinement(outer)).is_some_and(|(inner, outer)| inner != outer)
}

/// Its namespaces, and the flag that Landlock and seccomp sandboxes have to set.
fn confinement(pid: i32) -> Option<(Vec<PathBuf>, bool)> {
    let namespaces =
        ["mnt", "net", "user"].iter().map(|kind| fs::read_link(format!("/proc/{pid}/ns/{kind}")).ok());
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some((namespaces.collect::<Option<_>>()?, status.contains("NoNewPrivs:\t1")))
}

/// Whether the process is running this very file, which the kernel lets nobody write to meanwhile.
pub fn is_running(process: ProcessId, program: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let running = identity(Path::new(&format!("/proc/{}/exe", process.pid)));
    running.is_some() && running == identity(program) && process.is_alive()
}
