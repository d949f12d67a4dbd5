//! The link to one thread of a checked program, whose other end is `stand-in/link.c`.
//!
//! The thread sends a request and waits. It is told either to return, or to call a function and send
//! the result. Its memory is read and written directly.

use std::{
    io::{self, Read, Write},
    ops::Range,
    os::{fd::AsRawFd, unix::net::UnixStream},
    sync::LazyLock,
    time::{Duration, Instant},
};

use libc::iovec;

use crate::errors::{Code, Outcome, Stop, fail};

const ARGUMENTS: usize = 14;
const FRAMES: usize = 48;
const LINGER: Duration = Duration::from_micros(50);
const PAGE: u64 = 4096;
const NEAR: u64 = 384;

/// The functions that the library exports, by the numbers of their requests.
pub(crate) static EXPORTS: LazyLock<Vec<&str>> =
    LazyLock::new(|| include_str!("../stand-in/exports.txt").split_whitespace().collect());

// The other requests.
pub(crate) const HELLO: usize = 1 << 16;
pub(crate) const RESULT: usize = HELLO + 1;
pub(crate) const ACCESS: usize = HELLO + 2;
pub(crate) const EXIT: usize = HELLO + 3;

pub(crate) struct Request {
    pub(crate) number: usize,
    pub(crate) arguments: [u64; ARGUMENTS],
    /// The return addresses, innermost first.
    pub(crate) frames: Vec<u64>,
}

/// What the library does for us, with an address and a length.
#[derive(Clone, Copy)]
pub(crate) enum Service {
    Map,
    /// Gives pages back, but keeps their addresses from being used again.
    Discard,
    Unmap,
    Allocate,
    /// Writes what was allocated to the program's `stdout`, and frees it.
    Print,
    /// Finds an export by its name.
    Find,
    Quit,
}

pub(crate) struct Link {
    socket: UnixStream,
    pub(crate) process: libc::pid_t,
    /// When the process began to run its present program.
    pub(crate) birth: u64,
    /// The addresses of the library's table of watched bytes, and of its services.
    pub(crate) table: u64,
    services: u64,
}

pub(crate) fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

pub(crate) fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

impl Link {
    pub(crate) fn greet(socket: UnixStream) -> io::Result<Self> {
        let mut link = Self { socket, process: 0, birth: 0, table: 0, services: 0 };
        let [process, table, services, birth, ..] = link.receive()?.arguments;
        link.birth = birth;
        (link.process, link.table, link.services) = (process as libc::pid_t, table, services);
        link.reply([0; 2]).map(|()| link)
    }

    /// Most requests come sooner than a thread that sleeps could be woken.
    /// This gives how many bytes came, and leaves any error to the read that follows.
    fn linger(&self, into: &mut [u8]) -> usize {
        let (socket, start) = (self.socket.as_raw_fd(), Instant::now());
        loop {
            // SAFETY: it writes only `into`.
            let came = unsafe {
                libc::recv(socket, into.as_mut_ptr().cast(), into.len(), libc::MSG_DONTWAIT)
            };
            if came >= 0 || start.elapsed() > LINGER {
                return came.max(0) as usize;
            }
            std::thread::yield_now();
        }
    }

    pub(crate) fn receive(&mut self) -> io::Result<Request> {
        let mut bytes = [0; 8 * (2 + ARGUMENTS + FRAMES)];
        let came = self.linger(&mut bytes);
        self.socket.read_exact(&mut bytes[came..])?;
        let mut words = words(&bytes);
        let mut next = || words.next().unwrap_or(0);
        let (number, arguments, count) = (next() as usize, std::array::from_fn(|_| next()), next());
        Ok(Request { number, arguments, frames: words.take(count as usize).collect() })
    }

    /// The next request, unless that takes longer.
    pub(crate) fn receive_within(&mut self, time: Duration) -> io::Result<Option<Request>> {
        self.socket.set_read_timeout(Some(time))?;
        let request = self.receive();
        self.socket.set_read_timeout(None)?;
        match request {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            other => other.map(Some),
        }
    }

    pub(crate) fn reply(&mut self, [first, second]: [u64; 2]) -> io::Result<()> {
        self.start(0, [first, second, 0])
    }

    /// Has the thread call a function. Its next [`RESULT`] is that function's.
    pub(crate) fn start(&mut self, function: u64, [a, b, c]: [u64; 3]) -> io::Result<()> {
        self.socket.write_all(&bytes_of(&[function, a, b, c]))
    }

    pub(crate) fn serve(&mut self, service: Service, start: u64, bytes: u64) -> Outcome<u64> {
        self.start(self.services, [service as u64, start, bytes])?;
        Ok(self.receive()?.arguments[0])
    }

    /// Copies some bytes to the program's heap.
    pub(crate) fn place(&mut self, bytes: &[u8]) -> Outcome<u64> {
        let start = self.serve(Service::Allocate, 0, bytes.len() as u64)?;
        self.write(start, bytes).map(|()| start)
    }

    fn finish(moved: isize, bytes: usize, start: u64, verb: &str) -> Outcome {
        let error = io::Error::last_os_error();
        match error.raw_os_error().filter(|_| moved < 0) {
            _ if moved == bytes as isize => Ok(()),
            None | Some(libc::EFAULT) => fail(
                Code::INVALID_VALUE,
                format!("the {bytes} bytes at {start:#x} cannot be {verb}"),
            ),
            Some(libc::ESRCH) => Err(Stop::Gone),
            _ => Err(Stop::Refusal(format!("the program's memory cannot be {verb}: {error}"))),
        }
    }

    pub(crate) fn read_into(&self, start: u64, into: &mut [u8]) -> Outcome {
        let local = iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
        let remote = iovec { iov_base: start as *mut _, ..local };
        // SAFETY: of our own memory, it writes only `into`.
        let moved = unsafe { libc::process_vm_readv(self.process, &local, 1, &remote, 1, 0) };
        Self::finish(moved, into.len(), start, "read")
    }

    pub(crate) fn read(&self, start: u64, bytes: usize) -> Outcome<Vec<u8>> {
        let mut into = vec![0; bytes];
        self.read_into(start, &mut into).map(|()| into)
    }

    /// Fills some parts of `into` from a list of pointers. A call's arguments mostly lie so near to
    /// their list that one read serves.
    pub(crate) fn gather(
        &self,
        list: u64,
        parts: impl ExactSizeIterator<Item = Range<usize>>,
        into: &mut [u8],
    ) -> Outcome {
        let (page, bytes) = (list / PAGE * PAGE, 8 * parts.len());
        if bytes == 0 {
            return Ok(());
        }
        let first = list.saturating_sub(NEAR).max(page);
        let near =
            self.read(first, (2 * NEAR).min(PAGE - (first - page)) as usize).unwrap_or_default();
        let read = |at: u64, into: &mut [u8]| {
            let known =
                near.get(at.wrapping_sub(first) as usize..).and_then(|it| it.get(..into.len()));
            match known {
                Some(known) => into.copy_from_slice(known),
                None => self.read_into(at, into)?,
            }
            Ok(())
        };
        let mut pointers = vec![0; bytes];
        read(list, &mut pointers)?;
        words(&pointers).zip(parts).try_for_each(|(at, part)| read(at, &mut into[part]))
    }

    /// The words of a struct.
    pub(crate) fn words<const N: usize>(&self, start: u64) -> Outcome<[u64; N]> {
        let bytes = self.read(start, 8 * N)?;
        let mut words = words(&bytes);
        Ok(std::array::from_fn(|_| words.next().unwrap_or(0)))
    }

    pub(crate) fn list(&self, start: u64, len: u64) -> Outcome<Vec<u64>> {
        (0..len).map(|n| Ok(self.words::<1>(start.wrapping_add(8 * n))?[0])).collect()
    }

    /// The bytes before the next zero.
    pub(crate) fn string(&self, start: u64) -> Outcome<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            // The next page may not be there.
            let next = start + text.len() as u64;
            let page = self.read(next, (PAGE - next % PAGE) as usize)?;
            let end = page.iter().position(|&byte| byte == 0);
            text.extend(&page[..end.unwrap_or(page.len())]);
            if end.is_some() {
                return Ok(text);
            }
        }
    }

    pub(crate) fn name(&self, start: u64) -> Outcome<String> {
        Ok(String::from_utf8_lossy(&self.string(start)?).into())
    }

    /// Writes some parts of `bytes` to the same places after `start`.
    pub(crate) fn write_parts(&self, start: u64, bytes: &[u8], parts: &[Range<usize>]) -> Outcome {
        for parts in parts.chunks(libc::UIO_MAXIOV as usize) {
            let from = |base: u64| {
                let place = |it: &Range<usize>| base.wrapping_add(it.start as u64) as *mut _;
                Vec::from_iter(
                    parts
                        .iter()
                        .map(|it| iovec { iov_base: place(it), iov_len: bytes[it.clone()].len() }),
                )
            };
            let (local, remote, count) =
                (from(bytes.as_ptr() as u64), from(start), parts.len() as u64);
            // SAFETY: of our own memory, it reads only those parts of `bytes`.
            let moved = unsafe {
                libc::process_vm_writev(
                    self.process,
                    local.as_ptr(),
                    count,
                    remote.as_ptr(),
                    count,
                    0,
                )
            };
            Self::finish(moved, parts.iter().map(Range::len).sum(), start, "written")?;
        }
        Ok(())
    }

    pub(crate) fn write(&self, start: u64, bytes: &[u8]) -> Outcome {
        self.write_parts(start, bytes, std::slice::from_ref(&(0..bytes.len())))
    }

    pub(crate) fn put(&self, at: u64, word: u64) -> Outcome {
        self.write(at, &word.to_le_bytes())
    }

    pub(crate) fn put_int(&self, at: u64, int: u64) -> Outcome {
        self.write(at, &(int as u32).to_le_bytes())
    }

    /// For a result that the caller may not want.
    pub(crate) fn offer(&self, at: u64, word: u64) -> Outcome {
        if at == 0 { Ok(()) } else { self.put(at, word) }
    }
}
