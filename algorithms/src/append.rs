//! A list that kernels push to.

use std::fmt;

use warpsafe::{AnyBackend, DeviceSlice, Error, IntoVal, Result, prelude::*};

/// A list on a device that any number of threads push to at once, in no particular order.
///
/// A kernel takes the [`pusher`](Self::pusher) as a closure.
#[doc = example!(
    "#[kernel]",
    "fn multiples(t: Thread, push: impl Fn(usize)) {",
    "    if t.index() % 4 == 0 {",
    "        push(t.index());",
    "    }",
    "}",
    "",
    "let mut list = AppendVec::with_capacity(&device, 10)?;",
    "multiples(list.pusher()).launch(&device, Grid::new(1, 10))?;",
    "assert_eq!(list.view()?.sum()?, 0 + 4 + 8);"
)]
pub struct AppendVec<T, B = AnyBackend> {
    items: DeviceVec<T, B>,
    /// How many were pushed, those that found no room included.
    pushed: DeviceVec<usize, B>,
}

impl<T: Element, B: Backend> AppendVec<T, B> {
    /// An empty list with room for `capacity` elements.
    #[doc = example!("assert_eq!(AppendVec::<f32>::with_capacity(&device, 5)?.view()?.to_vec()?, []);")]
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`].
    pub fn with_capacity(device: &Device<B>, capacity: usize) -> Result<Self> {
        Ok(Self { items: device.scratch(capacity)?, pushed: device.zeros(1)? })
    }

    /// How many elements it has room for.
    #[doc = example!("assert_eq!(AppendVec::<f32>::with_capacity(&device, 5)?.capacity(), 5);")]
    pub fn capacity(&self) -> usize {
        self.items.len()
    }

    /// A closure that pushes its argument, for a kernel or for [`for_each`](crate::view::View::for_each).
    ///
    /// What finds no room is counted but not written. On a GPU, the lanes of a warp that push
    /// together share one atomic.
    #[doc = example!(
        "let mut list = AppendVec::with_capacity(&device, 2)?;",
        "device.counting(3, 2).for_each(list.pusher())?;",
        "assert_eq!(list.view()?.max()?, Some(4));"
    )]
    pub fn pusher(&mut self) -> impl Fn(Val<T>) -> Val<()> {
        let capacity = self.capacity();
        let (items, pushed) = (self.items.slice_mut(..), self.pushed.slice_mut(..));
        move |item| {
            // SAFETY: while the closure lives nothing else can reach the list, and each push has a
            // place of its own, which is written only if it is below the capacity.
            let (take, store) = (
                || unsafe { pushed.traced_fetch_add(1.into_val()) },
                |place, item| unsafe { items.traced_store(place, item) },
            );
            let place = take();
            let push = op!(|place: usize, item: T| {
                if place < capacity {
                    (store)(place, item);
                }
            });
            push(place, item)
        }
    }

    /// The elements, for an algorithm or a kernel. It waits for the device.
    #[doc = example!(
        "let mut list = AppendVec::with_capacity(&device, 2)?;",
        "device.counting(0, 3).for_each(list.pusher())?;",
        "assert!(matches!(list.view(), Err(warpsafe::Error::CapacityExceeded { needed: 3, .. })));"
    )]
    ///
    /// # Errors
    ///
    /// - [`Error::CapacityExceeded`], with the capacity that was needed, if some found no room.
    /// - [`Error::Kernel`] if a kernel that pushed has faulted.
    pub fn view(&self) -> Result<DeviceSlice<'_, T, B>> {
        match (self.pushed.get(0)?, self.capacity()) {
            (needed, capacity) if needed > capacity => {
                Err(Error::CapacityExceeded { needed, capacity })
            }
            (len, _) => Ok(self.items.slice(..len)),
        }
    }

    /// Its memory, for the [replay](warpsafe::Recording::replay) of work that pushes to it.
    #[doc = example!(
        "let mut list = AppendVec::with_capacity(&device, 4)?;",
        "let mut push = device.record(|| device.counting(1, 2).for_each(list.pusher()))?;",
        "(0..2).try_for_each(|_| push.replay(list.operands()))?;",
        "assert_eq!(list.view()?.sum()?, 6);"
    )]
    pub fn operands(&mut self) -> impl warpsafe::Operands {
        (&mut self.items, &mut self.pushed)
    }

    /// Empties the list, and forgets an overflow or a fault. It keeps its room.
    #[doc = example!(
        "let mut list = AppendVec::with_capacity(&device, 2)?;",
        "device.counting(0, 3).for_each(list.pusher())?;",
        "list.clear()?;",
        "assert_eq!(list.view()?.checked_len()?, 0);"
    )]
    ///
    /// # Errors
    ///
    /// [`Error::Driver`] if the device has failed.
    pub fn clear(&mut self) -> Result<()> {
        self.items.clear_fault();
        self.pushed.fill(0)
    }

    /// Makes room for at least `capacity` elements in all, and keeps those that are there. After
    /// an overflow, [`clear`](Self::clear) the list first and push again.
    #[doc = example!(
        "let mut list = AppendVec::with_capacity(&device, 2)?;",
        "device.counting(1, 2).for_each(list.pusher())?;",
        "list.reserve_total(4)?;",
        "device.counting(3, 2).for_each(list.pusher())?;",
        "assert_eq!(list.view()?.sum()?, 10);"
    )]
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`], and those of [`view`](Self::view). The list is then unchanged.
    pub fn reserve_total(&mut self, capacity: usize) -> Result<()> {
        if capacity > self.capacity() {
            let (kept, mut grown) = (self.view()?, self.items.device().scratch(capacity)?);
            grown.slice_mut(..kept.checked_len()?).copy_from(kept)?;
            self.items = grown;
        }
        Ok(())
    }
}

impl<T, B> fmt::Debug for AppendVec<T, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "list in {:?}", self.items)
    }
}
