//! A list that kernels push to.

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
#[derive(Debug)]
pub struct AppendVec<T, B = AnyBackend> {
    items: DeviceVec<T, B>,
    /// How many were pushed, those that found no room included.
    pushed: DeviceVec<usize, B>,
}

impl<T: Element, B: Backend> AppendVec<T, B> {
    /// An empty list with room for `capacity` elements.
    pub fn with_capacity(device: &Device<B>, capacity: usize) -> Result<Self> {
        Ok(Self { items: device.scratch(capacity)?, pushed: device.zeros(1)? })
    }

    /// How many elements it has room for.
    pub fn capacity(&self) -> usize {
        self.items.len()
    }

    /// A closure that pushes its argument, for a kernel or for [`for_each`](crate::view::View::for_each).
    ///
    /// What finds no room is counted but not written. On a GPU, the lanes of a warp that push
    /// together share one atomic.
    pub fn pusher(&mut self) -> impl Fn(Val<T>) -> Val<()> {
        let capacity = self.capacity();
        let (items, pushed) = (self.items.slice_mut(..), self.pushed.slice_mut(..));
        move |item| {
            // SAFETY: while the closure lives nothing else can reach the list, and each push has a
            // slot of its own, which is written only if it is below the capacity.
            let (take, store) = (
                || unsafe { pushed.traced_fetch_add(1.into_val()) },
                |slot, item| unsafe { items.traced_store(slot, item) },
            );
            let slot = take();
            let push = op!(|slot: usize, item: T| {
                if slot < capacity {
                    (store)(slot, item);
                }
            });
            push(slot, item)
        }
    }

    /// The elements, for an algorithm or a kernel. It waits for the device.
    ///
    /// # Errors
    ///
    /// [`Error::CapacityExceeded`], with the capacity that was needed, if some found no room.
    pub fn view(&self) -> Result<DeviceSlice<'_, T, B>> {
        match (self.pushed.get(0)?, self.capacity()) {
            (needed, capacity) if needed > capacity => {
                Err(Error::CapacityExceeded { needed, capacity })
            }
            (len, _) => Ok(self.items.slice(..len)),
        }
    }

    /// Empties the list, and forgets an overflow or a fault. It keeps its room.
    pub fn clear(&mut self) -> Result<()> {
        self.items.clear_fault();
        self.pushed.fill(0)
    }

    /// Makes room for at least `capacity` elements in all, and keeps those that are there. After
    /// an overflow, [`clear`](Self::clear) the list first and push again.
    pub fn reserve_total(&mut self, capacity: usize) -> Result<()> {
        if capacity > self.capacity() {
            let (kept, mut grown) = (self.view()?, self.items.device().scratch(capacity)?);
            grown.slice_mut(..kept.checked_len()?).copy_from(kept)?;
            self.items = grown;
        }
        Ok(())
    }
}
