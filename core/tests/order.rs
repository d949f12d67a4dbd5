//! loom's check of the order between streams.

use std::{collections::BTreeSet, iter};

use loom::{sync::Arc, thread};

#[allow(dead_code, reason = "the device uses more of it")]
#[path = "../src/runtime/order.rs"]
mod order;

mod sync {
    pub(crate) use loom::sync::atomic::AtomicBool;

    #[derive(Default)]
    pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        pub(crate) fn lock(&self) -> loom::sync::MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }
    }
}

/// The names of the work that is sure to come before something.
type Before = BTreeSet<&'static str>;

/// That of the end of each stream.
struct Streams(sync::Mutex<Vec<Before>>);

impl order::Driver for Streams {
    type Event = Before;
    type Error = ();

    fn open(&self) -> Result<(), ()> {
        self.0.lock().push(Before::new());
        Ok(())
    }

    fn event(&self, stream: usize) -> Result<Before, ()> {
        Ok(self.0.lock()[stream].clone())
    }

    fn follow(&self, stream: usize, event: &Before) -> Result<(), ()> {
        self.0.lock()[stream].extend(event);
        Ok(())
    }
}

/// A device with one vector.
struct Device {
    streams: Streams,
    order: order::Order<Streams>,
    uses: order::Uses,
}

impl Device {
    fn new() -> Arc<Self> {
        let streams = Streams(sync::Mutex::new(vec![Before::new()]));
        Arc::new(Self { streams, order: order::Order::new(), uses: order::Uses::default() })
    }

    fn open(&self) -> usize {
        self.order.open(&self.streams).unwrap()
    }

    /// Queues work on the vector, and gives what it comes after.
    fn queue(&self, stream: usize, name: &'static str, writes: bool) -> Before {
        let access = || iter::once(self.uses.whole(writes));
        self.order.before(&self.streams, stream, access()).unwrap();
        let mut streams = self.streams.0.lock();
        let before = streams[stream].clone();
        streams[stream].insert(name);
        drop(streams);
        self.order.after(stream, access());
        before
    }
}

#[test]
fn work_that_races_with_the_first_stream_is_followed() {
    loom::model(|| {
        let device = Device::new();
        let shared = device.clone();
        let writer = thread::spawn(move || {
            shared.order.ends(&shared.streams).unwrap();
            shared.queue(0, "write", true)
        });
        let stream = device.open();
        writer.join().unwrap();
        assert_eq!(device.queue(stream, "read", false), ["write"].into());
    });
}

#[test]
fn readers_follow_the_writer_and_the_next_writer_follows_them_all() {
    for second in [1, 2] {
        loom::model(move || {
            let device = Device::new();
            let (_, _, third) = (device.open(), device.open(), device.open());
            device.queue(0, "write", true);
            let shared = device.clone();
            let reader = thread::spawn(move || {
                let before = shared.queue(1, "one", false);
                shared.order.ends(&shared.streams).map(|_| before).unwrap()
            });
            let before = [device.queue(second, "two", false), reader.join().unwrap()];
            assert!(before.iter().all(|it| it.contains("write") && (second == 1 || it.len() == 1)));
            assert_eq!(device.queue(third, "last", true), ["write", "one", "two"].into());
        });
    }
}
