//! What the operating system offers.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

/// The memory that this process may use: the least of the machine's, its cgroups' and its own limits.
pub fn memory() -> u64 {
    let limit = |resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: `limit` is valid for writing.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur
    };
    // SAFETY: `sysconf` takes no pointers.
    let physical =
        unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * libc::sysconf(libc::_SC_PAGESIZE) as u64 };
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    // Code, stacks and the allocator's reserves take much of an address space.
    let ours = physical.min(limit(libc::RLIMIT_AS).min(limit(libc::RLIMIT_DATA)) / 2);
    cgroup_limit(&memberships, Path::new("/sys/fs/cgroup")).map_or(ours, |limit| limit.min(ours))
}

/// The tightest limit on our cgroup or one above it, in either version of the interface.
fn cgroup_limit(memberships: &str, mount: &Path) -> Option<u64> {
    let groups = memberships.lines().filter_map(|line| line.splitn(3, ':').nth(2));
    groups
        .flat_map(|group| Path::new(group.trim_start_matches('/')).ancestors())
        .flat_map(|group| {
            [
                mount.join(group).join("memory.max"),
                mount.join("memory").join(group).join("memory.limit_in_bytes"),
            ]
        })
        .filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok())
        .min()
}

/// The processor time that this process has used.
pub fn busy_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// That of standard output, in characters, if it is a terminal that knows.
pub fn terminal_width() -> Option<usize> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: `size` is valid for writing, and is what this request fills.
    unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &mut size) };
    Some(size.ws_col.into()).filter(|&columns| columns > 0)
}

/// Whether a signal is set to be ignored, as `nohup` sets SIGHUP.
pub fn ignores(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only reads the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Kills the process group that `leader` leads, if there still is one.
pub fn kill_group(leader: u32) {
    // SAFETY: the call takes no pointers.
    unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
}

/// Keeps glibc from returning freed buffers to the kernel, only to fault them in again for the next packet.
/// Those of long rows it does return, where its own rule would keep them for each thread.
pub fn keep_freed_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the calls take no pointers.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
    }
}

/// Asks for huge pages behind a buffer, which spares a large hash table most of
/// its page faults and TLB misses.
pub fn prefer_huge_pages(start: *const u8, length: usize) {
    const PAGE: usize = 4096;
    // Advice for a part of a mapping would split it, and it could then not grow in place.
    let before = start.addr() % PAGE;
    #[cfg(target_os = "linux")]
    // SAFETY: this advice changes the contents of no page.
    unsafe {
        libc::madvise(start.wrapping_sub(before).cast_mut().cast(), before + length, libc::MADV_HUGEPAGE)
    };
}

/// Starts writing a part of a file to disk, and drops the pages that are there already. It does not wait, so
/// a writer gives the same part several times.
pub fn leave_the_cache(file: &fs::File, part: Range<u64>) {
    #[cfg(target_os = "linux")]
    if let Some(length) = std::num::NonZeroU64::new(part.end - part.start) {
        let _ = rustix::fs::fadvise(file, part.start, Some(length), rustix::fs::Advice::DontNeed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_cgroup_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("a/b/memory.max", "max\n"),
            ("a/memory.max", "3000\n"),
            ("memory/old/memory.limit_in_bytes", "2000\n"),
        ] {
            let file = mount.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, limit).unwrap();
        }
        assert_eq!(cgroup_limit("0::/a/b\n", mount.path()), Some(3000));
        assert_eq!(cgroup_limit("4:memory:/old\n", mount.path()), Some(2000));
        assert_eq!(cgroup_limit("0::/\n", mount.path()), None);
    }
}
