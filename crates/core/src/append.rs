//! Appends the few bytes that most values have, without a call and without a branch on their length.

/// What one short copy writes, however little of it counts. A vector grows unless it has this much to spare.
pub const SPAN: usize = 24;

/// The end of a vector. It stays in registers from value to value, where the vector's own length could not.
pub struct Appender<'a> {
    out: &'a mut Vec<u8>,
    /// All of the vector before it is written. The vector learns that when this is dropped.
    next: *mut u8,
    /// The end of its capacity.
    end: *mut u8,
}

impl<'a> Appender<'a> {
    #[inline(always)]
    pub fn new(out: &'a mut Vec<u8>) -> Appender<'a> {
        let (next, end) = spare(out);
        Appender { out, next, end }
    }

    #[inline(always)]
    pub fn length(&self) -> usize {
        self.next.addr() - self.out.as_ptr().addr()
    }

    #[inline(always)]
    pub fn append(&mut self, bytes: &[u8]) {
        self.append_between([], bytes, []);
    }

    #[inline(always)]
    pub fn append_between<const M: usize, const N: usize>(
        &mut self,
        head: [u8; M],
        bytes: &[u8],
        tail: [u8; N],
    ) {
        let room = M + bytes.len() + N + SPAN;
        if self.end.addr() - self.next.addr() < room {
            let length = self.length();
            // SAFETY: that much is written.
            (self.next, self.end) = unsafe { grow(self.out, length, room) };
        }
        // SAFETY: there is room for all three, and for what a short copy spills.
        unsafe {
            self.next.cast::<[u8; M]>().write(head);
            copy_roughly(bytes, self.next.add(M));
            self.next.add(M + bytes.len()).cast::<[u8; N]>().write(tail);
            self.next = self.next.add(M + bytes.len() + N);
        }
    }
}

impl Drop for Appender<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let length = self.length();
        // SAFETY: that much is written.
        unsafe { self.out.set_len(length) }
    }
}

/// `extend_from_slice`, for one value.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    Appender::new(out).append(bytes);
}

#[inline(always)]
fn spare(out: &mut Vec<u8>) -> (*mut u8, *mut u8) {
    let start = out.as_mut_ptr();
    (start.wrapping_add(out.len()), start.wrapping_add(out.capacity()))
}

/// # Safety
/// The first `length` bytes of the vector's memory are written.
#[cold]
unsafe fn grow(out: &mut Vec<u8>, length: usize, room: usize) -> (*mut u8, *mut u8) {
    // SAFETY: the caller's.
    unsafe { out.set_len(length) };
    out.reserve(room);
    spare(out)
}

/// Copies `bytes`, and maybe some of what follows them.
///
/// # Safety
/// `to` has room for them and for `SPAN`, none of which is in use.
#[inline(always)]
unsafe fn copy_roughly(bytes: &[u8], to: *mut u8) {
    #[cfg(target_arch = "x86_64")]
    {
        const PAGE: usize = 4096;
        if (1..=SPAN).contains(&bytes.len()) && bytes.as_ptr().addr() % PAGE <= PAGE - SPAN {
            // SAFETY: the loads stay in the page of the first byte, as those of the C library's string functions do.
            // Rust itself may not read past a slice, so this is assembly. It uses no vectors, since Intel's processors
            // stall where those of SSE follow those of AVX.
            return unsafe {
                std::arch::asm!(
                    ".irp offset, 0, 8, 16", "mov {word}, [{from} + \\offset]", "mov [{to} + \\offset], {word}", ".endr",
                    from = in(reg) bytes.as_ptr(), to = in(reg) to, word = out(reg) _,
                    options(nostack, preserves_flags),
                )
            };
        }
    }
    // SAFETY: the caller's.
    unsafe { bytes.as_ptr().copy_to_nonoverlapping(to, bytes.len()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_is_appended_as_the_vector_grows() {
        for bytes in (0..80).map(|length| Vec::from_iter(1..=length)) {
            let mut out = vec![99];
            let mut appender = Appender::new(&mut out);
            (0..30).for_each(|_| appender.append_between([100], &bytes, [101]));
            drop(appender);
            assert_eq!(out, [vec![99], [&[100], &bytes[..], &[101]].concat().repeat(30)].concat());
        }
    }
}
