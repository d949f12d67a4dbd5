//! What differs between the backends that run PTX.

pub(super) use sealed::{Call, Image, Open, Private, Reachable};

/// A backend that runs PTX: the simulator, or CUDA. This trait is sealed.
pub trait PtxBackend: Open {}

impl<B: Open> PtxBackend for B {}

mod sealed {
    use crate::{
        __foreign::{CheckedGrid, Memory},
        Backend, Device, Result,
        ptx::Module,
    };

    /// An argument that no other crate can give, so that it cannot call a sealed trait's method.
    pub struct Private;

    pub trait Open: Backend + Sized {
        fn open(module: &Module, device: &Device<Self>, _: Private) -> Result<Box<dyn Image>>;
    }

    /// A module on a device. Kernels and variables go by their index.
    pub trait Image: Send + Sync {
        /// What kernels know the first of these bytes by, for as long as their vector lives.
        fn address(&mut self, memory: &Memory) -> u64;

        /// Overwrites the start of a variable, which is at least as long.
        fn write(&mut self, variable: usize, bytes: &[u8]) -> Result<()>;

        fn read(&self, variable: usize) -> Result<Vec<u8>>;

        fn clear_faults(&mut self) {}

        /// # Safety
        ///
        /// The call fits the kernel and the device. On CUDA, the kernel is sound to run with it.
        unsafe fn launch(&mut self, call: Call<'_>) -> Result<()>;
    }

    impl Call<'_> {
        /// The held buffers that no parameter points to.
        pub fn others(&self) -> impl Iterator<Item = &Reachable> {
            let key = |it: &Reachable| it.memory.identity().key();
            self.held
                .iter()
                .filter(move |held| self.buffers.iter().all(|own| key(own) != key(held)))
        }
    }

    /// The part of a vector that a kernel may reach, and what reports call it.
    #[derive(Clone)]
    pub struct Reachable {
        pub name: String,
        pub memory: Memory,
    }

    pub struct Call<'a> {
        pub kernel: usize,
        pub grid: CheckedGrid,
        /// The blocks of a cluster, if the launch says.
        pub cluster_size: Option<[u32; 3]>,
        /// The bytes of the parameters.
        pub words: Vec<u64>,
        /// What the parameters point to. No two are of one vector.
        pub buffers: Vec<Reachable>,
        /// All that a pointer in memory may lead to.
        pub held: &'a [Reachable],
        /// Where the parameters' bytes hold a pointer, and into which of `buffers`.
        pub pointers: Vec<(usize, usize)>,
    }
}
