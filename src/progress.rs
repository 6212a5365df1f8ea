//! Progress bars. They show on a terminal only, and vanish when they are dropped.

use std::io::{self, Read};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use mrjoin_core::rows::Reader;

fn bar(length: Option<u64>, template: &str) -> ProgressBar {
    if !log::log_enabled!(log::Level::Info) {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    length
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

pub fn of_bytes(total: Option<u64>) -> ProgressBar {
    match total {
        Some(_) => bar(total, "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}"),
        None => bar(None, "{spinner} {bytes}, {bytes_per_sec}"),
    }
}

/// Shows a count of bytes that others raise, until the result is dropped.
#[cfg(feature = "sql")]
pub fn follow(read: std::sync::Arc<std::sync::atomic::AtomicU64>, total: u64) -> impl Sized {
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::mpsc::{RecvTimeoutError, channel};

    struct Follower(Option<std::sync::mpsc::Sender<()>>, Option<std::thread::JoinHandle<()>>);

    impl Drop for Follower {
        fn drop(&mut self) {
            self.0.take();
            self.1.take().into_iter().for_each(|thread| drop(thread.join()));
        }
    }

    let (bar, (alive, ended)) = (of_bytes(Some(total)), channel::<()>());
    let thread = (!bar.is_hidden()).then(|| {
        std::thread::spawn(move || {
            while ended.recv_timeout(std::time::Duration::from_millis(250)) == Err(RecvTimeoutError::Timeout)
            {
                bar.set_position(read.load(Relaxed));
            }
        })
    });
    Follower(Some(alive), thread)
}

/// Jobs that run side by side each have a line.
pub fn of_job() -> ProgressBar {
    static JOBS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
    let bar = bar(Some(100), "{wide_bar} {msg}");
    if bar.is_hidden() { bar } else { JOBS.add(bar) }
}

/// Tells how many bytes each read gave.
pub struct Watched<F>(Reader, F);

impl<F: Fn(u64) + Send + 'static> Watched<F> {
    pub fn wrap(reader: Reader, tell: F) -> Reader {
        Box::new(Watched(reader, tell))
    }
}

impl<F: Fn(u64)> Read for Watched<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1(length as u64))
    }
}
