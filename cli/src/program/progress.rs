//! Shows that a long run goes on: a bar for a long launch on a terminal, and elsewhere a line now and then.

use std::{
    io::{self, IsTerminal},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use warpsafe::Simulator;
use warpsafe_cuda_runtime::Status;

use crate::output::{DELAY, TEMPLATE, one_line, tell};

const PERIOD: Duration = Duration::from_secs(20);

pub(super) struct Progress {
    /// It is hidden, and only counts, while no long launch is running.
    bar: ProgressBar,
    last_word: Instant,
}

impl Progress {
    /// Has a simulator move the bar.
    pub(super) fn new(simulator: Simulator) -> (Self, Simulator) {
        let style = ProgressStyle::with_template(TEMPLATE).unwrap_or(ProgressStyle::default_bar());
        let bar = ProgressBar::hidden().with_style(style);
        let this = Self { bar: bar.clone(), last_word: Instant::now() };
        (
            this,
            simulator.on_progress(move |done, total| {
                bar.update(|it| {
                    it.set_len(total);
                    it.set_pos(done);
                })
            }),
        )
    }

    pub(super) fn hide(&self) {
        if !self.bar.is_hidden() {
            self.bar.finish_and_clear();
            self.bar.set_draw_target(ProgressDrawTarget::hidden());
            self.bar.reset();
        }
    }

    pub(super) fn show(&mut self, Status { checked, unchecked, running, .. }: Status) {
        let kernel =
            running.as_ref().map(|it| one_line(it.0.split('<').next().unwrap_or_default()));
        let launch = format!(
            "launch {}{}",
            checked + unchecked,
            kernel.map_or(String::new(), |it| format!(", of `{it}`"))
        );
        if io::stderr().is_terminal() && running.is_some_and(|it| it.1.elapsed() > DELAY) {
            if self.bar.is_hidden() {
                self.bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            self.bar.set_message(launch);
            self.last_word = Instant::now();
            return;
        }
        self.hide();
        if self.last_word.elapsed() > PERIOD && checked + unchecked > 0 {
            tell(&format!(
                "note: at {launch}, block {} of {}",
                self.bar.position(),
                self.bar.length().unwrap_or(0)
            ));
            self.last_word = Instant::now();
        }
    }
}
