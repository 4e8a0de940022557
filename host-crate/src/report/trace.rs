//! Recordings in Chrome's trace event format, which Perfetto opens.

use std::collections::BTreeMap;

use serde_json::json;

use crate::profile::{Profile, Track};

/// JSON with a process for each named recording, and in it a track for each stream and each CPU
/// thread that did something.
pub fn chrome_trace<'a>(profiles: impl IntoIterator<Item = (&'a str, &'a Profile)>) -> String {
    let mut events = Vec::new();
    for (pid, (name, profile)) in (1..).zip(profiles) {
        let process =
            json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": name } });
        events.push(process.to_string());

        let mut tracks = BTreeMap::<Track, Vec<_>>::new();
        profile.spans.iter().for_each(|span| tracks.entry(span.track).or_default().push(span));
        for (tid, (track, spans)) in (pid << 16..).zip(tracks) {
            let name = match track {
                Track::Thread(number) => format!("CPU thread {number}"),
                Track::Stream(number) => format!("GPU stream {number}"),
            };
            let args = json!({ "name": name });
            let thread =
                json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": args });
            events.push(thread.to_string());

            // Perfetto drops a span that outlasts the one in which it starts, and the GPU's clock
            // is coarse enough for neighbours to overlap by a hair.
            let mut open_until = Vec::new();
            for span in spans {
                let [mut start, end] =
                    [span.start, span.end].map(|time| (time * 1e9).round().max(0.0));
                while let Some(until) = open_until.pop_if(|until| *until <= start || *until < end) {
                    start = start.max(until);
                }
                open_until.push(end);
                let event = json!({
                    "ph": "X",
                    "name": span.phase.name(),
                    "pid": pid,
                    "tid": tid,
                    "ts": start / 1e3,
                    "dur": (end - start).max(0.0) / 1e3,
                    "args": { "label": span.label, "bytes": span.bytes },
                });
                events.push(event.to_string());
            }
        }
    }
    format!("{{\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"))
}
