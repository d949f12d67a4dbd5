//! The processes that share vectors, and the ways to make one.

use std::{any::type_name, fmt, rc::Rc};

use mpi::{topology::SimpleCommunicator, traits::Communicator};
use warpsafe::{AnyBackend, Result, prelude::*};
use warpsafe_algorithms::{prelude::*, view::Strided};

use crate::{
    Sharded, ShardedVec, ShardedView, Traffic,
    link::Link,
    nccl::Nccl,
    process::{self, Turn},
    shards::{Shards, even_starts, part, starts_of},
};

/// The ranks of a communicator, each with a device. Clones are the same ranks.
///
/// It stays on its thread. To drop the last clone and the last of its vectors is collective: a rank
/// that does so early makes every later call of the others an error.
#[derive(Clone)]
pub struct Ranks {
    pub(crate) link: Rc<Link>,
    device: Device,
}

impl Ranks {
    /// All ranks of the job. `open` gets the number of this one among those of its node, and gives
    /// its device. It starts MPI unless the program has, and then ends it at the exit. Ranks that
    /// share cores divide them among their global pools of rayon.
    ///
    /// # Errors
    ///
    /// That of `open` [on a rank](crate#errors), or that NCCL was asked for and is missing.
    /// [`BackendUnavailable`](warpsafe::Error::BackendUnavailable) if MPI has ended, or another
    /// thread has `Ranks`.
    pub fn world(open: impl FnOnce(usize) -> Result<Device>) -> Result<Self> {
        let (turn, world) = (process::enter()?, SimpleCommunicator::world().duplicate());
        let node = world.split_shared(world.rank());
        process::share_cores(&node);
        Self::start(world, turn, || open(node.rank() as usize))
    }

    /// The ranks of your own communicator. They work on a duplicate, so your messages stay apart.
    ///
    /// # Errors
    ///
    /// As for [`world`](Self::world), and an inter-communicator is refused.
    pub fn new(communicator: &impl Communicator, device: Device) -> Result<Self> {
        let turn = process::enter()?;
        if communicator.test_inter() {
            return Err(process::unavailable("an inter-communicator must be merged first"));
        }
        Self::start(communicator.duplicate(), turn, || Ok(device))
    }

    fn start(
        own: SimpleCommunicator,
        turn: Turn,
        open: impl FnOnce() -> Result<Device>,
    ) -> Result<Self> {
        let link = Rc::new(Link::new(own, turn));
        let device = link.call("the start", |_| open())?;
        Nccl::connect(&link, &device)?;
        Ok(Self { link, device })
    }

    /// The number of this rank, from 0.
    pub fn rank(&self) -> usize {
        self.link.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.link.size
    }

    /// This rank's device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Whether vectors move through NCCL. If not, they move through MPI.
    pub fn uses_nccl(&self) -> bool {
        self.link.nccl.borrow().is_some()
    }

    /// What this rank has sent so far.
    pub fn traffic(&self) -> Traffic {
        self.link.traffic.get()
    }

    /// Runs each rank's own `work`, such as your kernels on its shard, and waits for its device. If
    /// that fails, faults or panics on any rank, all get the error. It may make no collective call.
    pub fn together<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.link
            .call("`together`", |_| work().and_then(|it| self.device.synchronize().map(|()| it)))
    }

    /// An even part for each rank of a view that all have, such as `device.random(seed, len)`. A rank
    /// computes only its own elements.
    pub fn split<V: View<Backend = AnyBackend>>(&self, whole: V) -> Sharded<Strided<V>> {
        let len = whole.checked_len().and_then(|len| self.check_owns(whole.device()).map(|()| len));
        let (problem, len) = (len.clone().err().map(Rc::new), len.unwrap_or(0));
        let starts: Rc<[usize]> = even_starts(len, self.size()).into();
        let name = format!("split([{}; {len}])", type_name::<V::Item>()).into();
        let local = whole.slice(part(&starts, self.rank()));
        Sharded { local, shards: Shards { ranks: self.clone(), starts, name, problem } }
    }

    /// An evenly sharded vector of `len` elements whose bytes are all zero.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<ShardedVec<T>> {
        let zero = T::read_from_device(&vec![0; T::DEVICE_SIZE]);
        self.split(self.device.constant(zero, len)).to_sharded_vec()
    }

    /// The vector whose shards are each rank's `own` values, of any length.
    pub fn upload<T: Element>(&self, own: &[T]) -> Result<ShardedVec<T>> {
        self.assemble("upload", || self.device.upload(own))
    }

    /// The same of vectors that are on the ranks' devices, with no copy. An error drops them.
    pub fn join<T: Element>(&self, own: DeviceVec<T>) -> Result<ShardedVec<T>> {
        self.assemble("join", || self.check_owns(own.device()).map(|()| own))
    }

    fn assemble<T: Element>(
        &self,
        method: &str,
        own: impl FnOnce() -> Result<DeviceVec<T>>,
    ) -> Result<ShardedVec<T>> {
        let what = format!("`{method}::<{}>`", type_name::<T>());
        let (own, lens) = self.link.ask(&what, |_| with_len(own()?))?;
        Ok(self.vector(own, starts_of(lens.concat()).into()))
    }

    fn check_owns(&self, device: &Device) -> Result<()> {
        self.device.check_owns("the shard", device.scratch::<()>(0)?.slice(..))
    }

    /// Names a vector. Every rank must, so it comes after the last round of a call.
    pub(crate) fn vector<T: Element>(
        &self,
        local: DeviceVec<T>,
        starts: Rc<[usize]>,
    ) -> ShardedVec<T> {
        self.link.vectors.update(|count| count + 1);
        let name = format!("vector{}", self.link.vectors.get()).into();
        ShardedVec { local, shards: Shards { ranks: self.clone(), starts, name, problem: None } }
    }
}

/// A new shard that no fault has spoiled, with what the other ranks must know of it.
pub(crate) fn with_len<T: Element>(shard: DeviceVec<T>) -> Result<(DeviceVec<T>, Vec<usize>)> {
    let len = vec![shard.len()];
    shard.slice(..).check().map(|()| (shard, len))
}

impl fmt::Debug for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {} on {:?}", self.rank(), self.size(), self.device)
    }
}
