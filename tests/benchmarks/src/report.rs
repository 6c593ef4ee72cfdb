//! Prints the results as a Markdown table, a row as soon as it is measured.

use crate::measure::Sample;

pub fn heading() {
    println!(
        "| Work | Run by | Seconds | Ratio | CPU seconds: user + kernel | Peak MB | Requests | MB written |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
}

/// The first row of a piece of work, with which the others are compared.
pub struct Baseline(f64);

impl Baseline {
    pub fn new(work: &str, who: &str, sample: Sample) -> Self {
        print_row(work, who, sample, 1.0);
        Self(sample.seconds)
    }

    pub fn compare(&self, who: &str, sample: Sample) -> &Self {
        print_row("", who, sample, sample.seconds / self.0);
        self
    }
}

fn print_row(work: &str, who: &str, sample: Sample, ratio: f64) {
    let seconds = rounded(sample.seconds);
    let ratio = rounded(ratio);
    let processor = format!("{:.2} + {:.2}", sample.user_seconds, sample.kernel_seconds);
    let peak = sample.peak_bytes / 1e6;
    let written = sample.written_bytes / 1e6;
    let requests = sample
        .requests
        .map(|count| count.to_string())
        .unwrap_or_default();
    println!(
        "| {work} | {who} | {seconds} | {ratio} | {processor} | {peak:.0} | {requests} | {written:.1} |"
    );
}

fn rounded(number: f64) -> String {
    let decimals = [100.0, 10.0, 1.0]
        .iter()
        .take_while(|bound| number < **bound)
        .count();
    format!("{number:.decimals$}")
}
