//! Standard input and output, without std's buffers.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileTypeExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::local::Unchanging;
use super::uncached::Uncached;
use crate::error::{Context, Kind, Result, error};
use crate::rows::{Finish, Reader};

pub const STANDARD_INPUT: &str = "standard input";
pub const STANDARD_OUTPUT: &str = "standard output";

static WAS_CLOSED: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

/// Rust's runtime puts /dev/null in the place of a closed stream, which would read as an empty table and
/// swallow a result. This runs before it does.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_CLOSED_STREAMS: extern "C" fn() = {
    extern "C" fn note() {
        for (descriptor, was_closed) in (0..).zip(&WAS_CLOSED) {
            // SAFETY: the calls take no pointers.
            unsafe {
                if libc::fcntl(descriptor, libc::F_GETFD) == -1 {
                    was_closed.store(true, Relaxed);
                    // This takes the lowest free number. A socket cannot be opened as /dev/stdin or /dev/stdout.
                    libc::socket(libc::AF_UNIX, libc::SOCK_STREAM, 0);
                }
            }
        }
    }
    note
};

/// Whether standard input is a terminal or /dev/null, and no pipe or file.
pub fn stdin_is_a_device() -> bool {
    fs::metadata("/dev/stdin").is_ok_and(|stdin| stdin.file_type().is_char_device())
}

pub fn stdin() -> Result<Reader> {
    Ok(Box::new(duplicate(io::stdin()).and_then(Unchanging::new).context(Kind::Input, STANDARD_INPUT)?))
}

pub fn stdout() -> Result<Box<dyn Finish>> {
    Ok(Box::new(Stdout(duplicate(io::stdout()).map(Uncached::new).context(Kind::Output, STANDARD_OUTPUT)?)))
}

/// If the stream is a pipe, it is widened, to switch tasks less often.
fn duplicate(stream: impl AsFd) -> io::Result<File> {
    if WAS_CLOSED[stream.as_fd().as_raw_fd() as usize].load(Relaxed) {
        return Err(io::Error::other("it is closed"));
    }
    let file = File::from(stream.as_fd().try_clone_to_owned()?);
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and the call fails harmlessly on anything but a pipe.
    unsafe {
        libc::fcntl(file.as_raw_fd(), libc::F_SETPIPE_SZ, 1 << 20)
    };
    Ok(file)
}

/// The only output whose reader may leave early, as `head` does.
struct Stdout(Uncached);

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(|cause| match cause.kind() {
            io::ErrorKind::BrokenPipe => io::Error::other(error!(ClosedPipe, "{cause}")),
            _ => cause,
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for Stdout {
    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}
