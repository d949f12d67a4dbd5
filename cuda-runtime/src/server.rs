//! Answers the threads of the checked processes, each on a thread of its own.

use std::{
    env, io,
    os::unix::net::{UnixListener, UnixStream},
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
    process::Command,
    sync::{Arc, Weak, mpsc::Sender},
    thread,
    time::Instant,
};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tempfile::TempDir;
use warpsafe_simulator::Simulator;

use crate::{
    Allowance, Event,
    call::{Call, Thread},
    device::Device,
    install,
    link::Link,
    reporter::Reporter,
};

/// What to check, and what to accept.
#[derive(Default)]
pub struct Options {
    /// A kernel is checked if its name has one of these in it, or if there is none.
    pub kernels: Vec<String>,
    /// How many launches of each kernel are checked.
    pub launches: Option<u64>,
    /// The device's memory.
    pub memory_bytes: u64,
    /// The findings that are accepted.
    pub allowances: Vec<Allowance>,
}

/// How far the processes have come.
#[derive(Clone, Default)]
pub struct Status {
    /// The launches that were checked.
    pub checked: u64,
    /// Those that only ran.
    pub unchecked: u64,
    /// The launches that still run, though their threads have gone on and may have ended.
    pub left_behind: u64,
    /// The processes that have called CUDA.
    pub processes: u64,
    /// The kernel that runs, and since when.
    pub running: Option<(Arc<str>, Instant)>,
}

/// Its id, and when it began to run its present program.
type Process = (libc::pid_t, u64);

/// What all processes have in common.
pub(crate) struct Session {
    pub(crate) simulator: Simulator,
    pub(crate) options: Options,
    pub(crate) reporter: Reporter,
    pub(crate) status: Mutex<Status>,
    devices: Mutex<FxHashMap<Process, Weak<Mutex<Device>>>>,
}

/// Stands in for CUDA in the processes that are [attached](Self::attach), and in their children.
pub struct Runtime {
    session: Arc<Session>,
    libraries: PathBuf,
    /// Holds the socket, which only its owner can reach.
    folder: TempDir,
}

impl Runtime {
    /// Starts to listen.
    ///
    /// # Errors
    ///
    /// If the libraries or the socket cannot be made.
    pub fn start(
        simulator: Simulator,
        mut options: Options,
        events: Sender<Event>,
    ) -> io::Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let (libraries, folder) =
            (install()?, tempfile::Builder::new().permissions(private).tempdir()?);
        let listener = UnixListener::bind(folder.path().join("socket"))?;
        let reporter = Reporter::new(std::mem::take(&mut options.allowances), events);
        let (status, devices) = Default::default();
        let session = Arc::new(Session { simulator, options, reporter, status, devices });
        let shared = session.clone();
        thread::Builder::new().spawn(move || {
            for (number, socket) in (0..).zip(listener.incoming()) {
                let session = shared.clone();
                let serve = move |socket| {
                    thread::Builder::new()
                        .stack_size(16 << 20)
                        .spawn(move || session.serve(socket, number))
                };
                if let Err(error) = socket.and_then(serve) {
                    return shared
                        .reporter
                        .refuse(format!("a thread of the program cannot be served: {error}"));
                }
            }
        })?;
        Ok(Self { session, libraries, folder })
    }

    /// Makes a command load our libraries in place of CUDA's.
    pub fn attach(&self, command: &mut Command) {
        let mut path = self.libraries.clone().into_os_string();
        if let Some(others) = env::var_os("LD_LIBRARY_PATH").filter(|it| !it.is_empty()) {
            path.extend([":".into(), others]);
        }
        command
            .env("LD_LIBRARY_PATH", path)
            .env("WARPSAFE_SOCKET", self.folder.path().join("socket"));
    }

    /// The simulator that runs the launches.
    pub fn simulator(&self) -> &Simulator {
        &self.session.simulator
    }

    /// How far the processes have come.
    pub fn status(&self) -> Status {
        self.session.status.lock().clone()
    }

    /// Reports the failures that the program, which has ended, can no longer look at.
    pub fn finish(&self) {
        self.session.reporter.confirm_all();
    }
}

impl Session {
    fn device(&self, process: Process) -> Arc<Mutex<Device>> {
        let mut devices = self.devices.lock();
        devices.retain(|_, device| device.strong_count() > 0);
        devices.get(&process).and_then(Weak::upgrade).unwrap_or_else(|| {
            let device = Arc::default();
            devices.insert(process, Arc::downgrade(&device));
            self.status.lock().processes += 1;
            device
        })
    }

    /// Returns once the thread has ended.
    fn serve(&self, socket: UnixStream, number: u64) -> io::Result<()> {
        let mut link = Link::greet(socket)?;
        let (device, mut thread) = (self.device((link.process, link.birth)), Thread::new(number));
        loop {
            let request = link.receive()?;
            let (device, link, thread) = (&mut *device.lock(), &mut link, &mut thread);
            let answer = || Call::new(self, device, link, thread, request).answer();
            let answered = panic::catch_unwind(AssertUnwindSafe(answer)).unwrap_or_else(|_| {
                self.reporter.refuse("warpsafe itself has failed".into());
                Err(io::ErrorKind::Other.into())
            });
            if std::mem::take(&mut thread.has_gone_on) {
                self.status.lock().left_behind -= 1;
            }
            answered?;
        }
    }
}
