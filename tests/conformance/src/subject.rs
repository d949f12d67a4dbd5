//! The device under test, and what a test may know about it.

use std::{fmt, ops::Deref};

use warpsafe::{Backend, Device, Error, Report, Result};

/// A fresh device to test. It dereferences to that [`Device`].
pub struct Subject<B> {
    device: Device<B>,
    open: Box<dyn Fn() -> Device<B> + Send + Sync>,
    simulated: bool,
    /// Whether it reports from the launch, and refuses to download what nothing wrote.
    strict: bool,
    /// Whether kernels must be short.
    pub(crate) compiles_slowly: bool,
}

impl<B: Backend> Subject<B> {
    /// A backend that runs kernels at full speed, and reports a fault after the launch. Each call of
    /// `open` gives a new device.
    pub fn native(open: impl Fn() -> Device<B> + Send + Sync + 'static) -> Self {
        Self {
            device: open(),
            open: Box::new(open),
            simulated: false,
            strict: false,
            compiles_slowly: false,
        }
    }

    /// A backend that interprets kernels: it gets short inputs, and reports from the launch.
    pub fn simulated(open: impl Fn() -> Device<B> + Send + Sync + 'static) -> Self {
        Self { strict: true, ..Self::emulated(open) }
    }

    /// A backend that behaves as a [`native`](Self::native) one, but is slow and gets short inputs.
    pub fn emulated(open: impl Fn() -> Device<B> + Send + Sync + 'static) -> Self {
        Self { simulated: true, ..Self::native(open) }
    }

    /// The same backend, for which the longest kernels are made shorter.
    #[doc(hidden)]
    pub fn compiling_slowly(self) -> Self {
        Self { compiles_slowly: true, ..self }
    }

    /// Whether inputs must be short.
    pub(crate) fn is_simulated(&self) -> bool {
        self.simulated
    }

    /// The lanes of a warp.
    pub(crate) fn lanes(&self) -> usize {
        self.capabilities().warp_size as usize
    }

    /// Whether arithmetic on subnormal floats is the host's.
    pub(crate) fn keeps_subnormals(&self) -> bool {
        !self.capabilities().flushes_subnormals
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.strict
    }

    /// A second device on the same kind of backend.
    pub(crate) fn another(&self) -> Device<B> {
        (self.open)()
    }

    /// The report of a launch that must fault, from wherever this backend has to give it.
    #[track_caller]
    pub(crate) fn report(&self, launched: Result<()>) -> Report {
        let reported = match self.strict {
            true => launched,
            false => {
                launched.expect("the launch itself does not report a fault");
                self.synchronize()
            }
        };
        self.synchronize().expect("a fault is reported once");
        match reported {
            Err(Error::Kernel(report)) => report,
            other => panic!("expected a fault, but got {other:?}"),
        }
    }

    /// Checks a launch that faulted, after some call has returned its fault.
    #[track_caller]
    pub(crate) fn assert_returned(&self, launched: Result<()>) {
        assert_eq!(launched.is_err(), self.strict);
        self.synchronize().expect("a fault that a call has returned is not repeated");
    }
}

impl<B> fmt::Debug for Subject<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.device.fmt(f)
    }
}

impl<B> Deref for Subject<B> {
    type Target = Device<B>;

    fn deref(&self) -> &Device<B> {
        &self.device
    }
}
