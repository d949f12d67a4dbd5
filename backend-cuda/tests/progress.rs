//! loom's check of the count that spares a stream's waits.

use loom::{
    sync::{Arc, Mutex, atomic},
    thread,
};

#[path = "../src/gpu/driver/progress.rs"]
mod progress;

/// The driver: for each piece of work that it was given, whether that has run.
#[derive(Default)]
struct Stream {
    progress: progress::Progress,
    work: Mutex<Vec<bool>>,
}

impl Stream {
    fn add(&self) -> usize {
        let mut work = self.work.lock().unwrap();
        work.push(false);
        work.len() - 1
    }

    fn assert_waits_for(&self, piece: usize) {
        let run_all = || {
            self.work.lock().unwrap().fill(true);
            Ok::<(), ()>(())
        };
        self.progress.wait(run_all).unwrap();
        assert!(self.work.lock().unwrap()[piece]);
    }
}

#[test]
fn a_wait_never_misses_the_callers_own_work() {
    loom::model(|| {
        let stream = Arc::new(Stream::default());
        let turn =
            |stream: &Stream| stream.assert_waits_for(stream.progress.queue(|| stream.add()));
        let shared = stream.clone();
        let other = thread::spawn(move || turn(&shared));
        turn(&stream);
        other.join().unwrap();
        assert_eq!(stream.progress.wait(|| Err("it was known to be idle")), Ok(()));

        stream.progress.share();
        stream.assert_waits_for(stream.add());
    });
}
