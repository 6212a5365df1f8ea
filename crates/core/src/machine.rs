//! What the operating system and the processor offer.

use std::fs;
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
pub fn prefer_huge_pages(buffer: &Vec<u8>) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = buffer.as_ptr().align_offset(HUGE_PAGE);
    #[cfg(target_os = "linux")]
    if let Some(length) = buffer.capacity().checked_sub(skipped) {
        // SAFETY: the range lies within the allocation, and this advice does not change its contents.
        unsafe { libc::madvise(buffer.as_ptr().add(skipped) as *mut _, length, libc::MADV_HUGEPAGE) };
    }
}

/// Runs `work`, which must be inlined, as compiled for the instructions that x86-64 has had since 2013.
#[inline(always)]
pub fn with_modern_instructions<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("popcnt")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("avx2")
    {
        #[target_feature(enable = "popcnt,bmi1,bmi2,avx2")]
        fn with_them<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has these features.
        return unsafe { with_them(work) };
    }
    work()
}

/// The position of the set bit that has `earlier` set bits below it.
#[inline(always)]
pub fn nth_bit(bits: u64, earlier: usize) -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("bmi2") {
        // SAFETY: the processor has BMI2.
        return unsafe { std::arch::x86_64::_pdep_u64(1 << earlier, bits) }.trailing_zeros() as usize;
    }
    (0..earlier).fold(bits, |bits, _| bits & (bits - 1)).trailing_zeros() as usize
}

/// `extend_from_slice`, without a call for the few bytes that most values have.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    append_between(out, [], bytes, []);
}

#[inline(always)]
pub fn append_between<const M: usize, const N: usize>(
    out: &mut Vec<u8>,
    head: [u8; M],
    bytes: &[u8],
    tail: [u8; N],
) {
    let (start, length) = (out.len(), M + bytes.len() + N);
    out.reserve(length);
    // SAFETY: there is room for all three, which are written in turn before the length takes them in.
    unsafe {
        let (to, room) = (out.as_mut_ptr().add(start), out.capacity() - start);
        to.cast::<[u8; M]>().write(head);
        copy_roughly(bytes, to.add(M), room - M);
        to.add(length - N).cast::<[u8; N]>().write(tail);
        out.set_len(start + length);
    }
}

/// Copies `bytes`, and maybe some of what follows them. One copy of a fixed size needs no branch on their length.
///
/// # Safety
/// `to` has `room` for them, none of which is in use.
#[inline(always)]
unsafe fn copy_roughly(bytes: &[u8], to: *mut u8, room: usize) {
    const SPAN: usize = 24;
    const PAGE: usize = 4096;
    if cfg!(target_arch = "x86_64")
        && (1..=SPAN).contains(&bytes.len())
        && room >= SPAN
        && bytes.as_ptr().addr() % PAGE <= PAGE - SPAN
    {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the loads stay in the page of the first byte, as those of the C library's string functions do.
        // Rust itself may not read past a slice, so this is assembly.
        return unsafe {
            std::arch::asm!(
                ".irp offset, 0, 8, 16", "mov {word}, [{from} + \\offset]", "mov [{to} + \\offset], {word}", ".endr",
                from = in(reg) bytes.as_ptr(), to = in(reg) to, word = out(reg) _,
                options(nostack, preserves_flags),
            )
        };
    }
    // SAFETY: the caller's.
    unsafe { bytes.as_ptr().copy_to_nonoverlapping(to, bytes.len()) }
}

/// Starts loading the cache line at `address`, which may be any.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    let address = std::ptr::without_provenance::<i8>(address.addr());
    // SAFETY: a prefetch never faults and has no effect that the program can see.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_is_appended() {
        for bytes in (0..40).map(|length| Vec::from_iter(1..=length)) {
            let mut out = Vec::with_capacity(64);
            (0..3).for_each(|_| append_between(&mut out, [100], &bytes, [101]));
            assert_eq!(out, [&[100], &bytes[..], &[101]].concat().repeat(3));
        }
    }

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
