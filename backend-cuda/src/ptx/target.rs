//! The GPU generations that PTX is written for.

/// An architecture, with the oldest PTX version that serves it, so that old drivers work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    sm: u32,
    version: &'static str,
}

impl Target {
    /// Every target, oldest first. The driver compiles the last for any newer GPU.
    pub const ALL: &[Self] = &[
        // 6.3 brought `nanosleep`.
        Self { sm: 70, version: "6.3" },
        // 6.5 brought `ldmatrix`.
        Self { sm: 75, version: "6.5" },
        Self { sm: 80, version: "7.0" },
        Self { sm: 86, version: "7.1" },
        Self { sm: 89, version: "7.8" },
        Self { sm: 90, version: "7.8" },
    ];

    /// The newest target that runs on a GPU of this compute capability.
    ///
    /// There is none below 7.0, where the lanes of a warp are not scheduled independently.
    ///
    /// ```
    /// use warpsafe_cuda::ptx::Target;
    ///
    /// assert_eq!(Target::new(8, 7).map(Target::sm), Some(86));
    /// assert_eq!(Target::new(12, 0).map(Target::sm), Some(90));
    /// assert_eq!(Target::new(6, 1), None);
    /// ```
    pub fn new(major: u32, minor: u32) -> Option<Self> {
        let runs = |target: &&Self| (target.sm / 10, target.sm % 10) <= (major, minor);
        Self::ALL.iter().rfind(runs).copied()
    }

    /// The number in the architecture's name: 90 for `sm_90`.
    pub fn sm(self) -> u32 {
        self.sm
    }

    pub(crate) fn version(self) -> &'static str {
        self.version
    }
}
