//! Kerberos, through the system's GSSAPI. The library is loaded when it is needed, as the HDFS client loads it, which
//! keeps its own session private.

use std::ffi::c_void;
use std::io;
use std::ptr::{null, null_mut};

use libloading::Library;

const LIBRARY: &str = "libgssapi_krb5.so.2";
const CONTINUE_NEEDED: u32 = 1;
/// Mutual authentication, sequence numbers, confidentiality and integrity.
const FLAGS: u32 = 2 | 8 | 16 | 32;

type Handle = *mut c_void;

#[repr(C)]
struct Buffer {
    length: usize,
    bytes: *const u8,
}

impl Buffer {
    fn of(bytes: &[u8]) -> Buffer {
        Buffer { length: bytes.len(), bytes: bytes.as_ptr() }
    }

    fn empty() -> Buffer {
        Buffer { length: 0, bytes: null() }
    }
}

// The signatures are those of RFC 2744. Each function gives its major status, and its minor one through a pointer.
type ImportName = unsafe extern "C" fn(&mut u32, &Buffer, Handle, &mut Handle) -> u32;
type InitContext = unsafe extern "C" fn(
    &mut u32,
    Handle,
    &mut Handle,
    Handle,
    Handle,
    u32,
    u32,
    Handle,
    &Buffer,
    Handle,
    &mut Buffer,
    Handle,
    Handle,
) -> u32;
type Wrap = unsafe extern "C" fn(&mut u32, Handle, i32, u32, &Buffer, Handle, &mut Buffer) -> u32;
type Unwrap = unsafe extern "C" fn(&mut u32, Handle, &Buffer, &mut Buffer, Handle, Handle) -> u32;
type DisplayStatus = unsafe extern "C" fn(&mut u32, u32, i32, Handle, &mut u32, &mut Buffer) -> u32;
type ReleaseBuffer = unsafe extern "C" fn(&mut u32, &mut Buffer) -> u32;

/// Its two handles last as long as the process.
pub struct Context {
    library: Library,
    server: Handle,
    context: Handle,
}

impl Context {
    /// With the user's ticket, for the server that has this principal.
    pub fn new(principal: &str) -> io::Result<Context> {
        // SAFETY: loading this library runs nothing that has preconditions.
        let library = unsafe { Library::new(LIBRARY) }
            .map_err(|_| io::Error::other(format!("{LIBRARY} is not installed")))?;
        let mut own = Context { library, server: null_mut(), context: null_mut() };
        let (import, mut minor) = (own.function::<ImportName>("gss_import_name")?, 0);
        // SAFETY: the buffer is valid, and the name's type may be null.
        let major =
            unsafe { import(&mut minor, &Buffer::of(principal.as_bytes()), null_mut(), &mut own.server) };
        own.check(major, minor).map(|()| own)
    }

    fn function<F: Copy>(&self, name: &str) -> io::Result<F> {
        // SAFETY: each caller names the function's own type, and the library outlives every call.
        unsafe { self.library.get::<F>(name) }.map(|symbol| *symbol).map_err(io::Error::other)
    }

    /// Copies and frees what the library gave.
    fn take(&self, mut buffer: Buffer) -> io::Result<Vec<u8>> {
        if buffer.bytes.is_null() {
            return Ok(Vec::new());
        }
        let release = self.function::<ReleaseBuffer>("gss_release_buffer")?;
        // SAFETY: the library has filled the buffer, which is not used after it is released.
        unsafe {
            let bytes = std::slice::from_raw_parts(buffer.bytes, buffer.length).to_vec();
            release(&mut 0, &mut buffer);
            Ok(bytes)
        }
    }

    fn check(&self, major: u32, minor: u32) -> io::Result<()> {
        if major >> 16 == 0 {
            return Ok(());
        }
        let (display, mut text) = (self.function::<DisplayStatus>("gss_display_status")?, Buffer::empty());
        let (code, kind) = if minor == 0 { (major, 1) } else { (minor, 2) };
        // SAFETY: all pointers are valid, and the mechanism may be null.
        unsafe { display(&mut 0, code, kind, null_mut(), &mut 0, &mut text) };
        Err(io::Error::other(String::from_utf8_lossy(&self.take(text)?).into_owned()))
    }

    /// The answer to the server's token, and whether the context is now complete.
    pub fn step(&mut self, token: &[u8]) -> io::Result<(Vec<u8>, bool)> {
        let (init, none) = (self.function::<InitContext>("gss_init_sec_context")?, null_mut());
        let (mut minor, mut answer) = (0, Buffer::empty());
        // SAFETY: the handles are the library's, and each null stands for a default or for a result that is not wanted.
        let major = unsafe {
            init(
                &mut minor,
                none,
                &mut self.context,
                self.server,
                none,
                FLAGS,
                0,
                none,
                &Buffer::of(token),
                none,
                &mut answer,
                none,
                none,
            )
        };
        self.check(major, minor)?;
        Ok((self.take(answer)?, major & CONTINUE_NEEDED == 0))
    }

    pub fn wrap(&self, message: &[u8], encrypts: bool) -> io::Result<Vec<u8>> {
        let (wrap, mut minor, mut wrapped) = (self.function::<Wrap>("gss_wrap")?, 0, Buffer::empty());
        // SAFETY: the context is complete, and the buffers are valid.
        let major = unsafe {
            wrap(&mut minor, self.context, encrypts.into(), 0, &Buffer::of(message), null_mut(), &mut wrapped)
        };
        self.check(major, minor).and_then(|()| self.take(wrapped))
    }

    pub fn unwrap(&self, wrapped: &[u8]) -> io::Result<Vec<u8>> {
        let (unwrap, mut minor, mut message) = (self.function::<Unwrap>("gss_unwrap")?, 0, Buffer::empty());
        // SAFETY: the context is complete, and the buffers are valid.
        let major = unsafe {
            unwrap(&mut minor, self.context, &Buffer::of(wrapped), &mut message, null_mut(), null_mut())
        };
        self.check(major, minor).and_then(|()| self.take(message))
    }
}
