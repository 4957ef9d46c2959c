//! Noticing that nobody reads what a command prints.

/// Whether standard output is a pipe or a terminal whose other end has closed.
pub fn has_no_reader() -> bool {
    let mut output = libc::pollfd {
        fd: libc::STDOUT_FILENO,
        events: libc::POLLOUT,
        revents: 0,
    };
    // SAFETY: the pointer is to one valid entry, and the count is 1.
    unsafe { libc::poll(&mut output, 1, 0) };
    output.revents & (libc::POLLERR | libc::POLLHUP) != 0
}
