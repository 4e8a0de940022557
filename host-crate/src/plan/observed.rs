//! Corrects the model by the times that were observed, and decides when the GPU's first use pays.

use rustc_hash::FxHashMap;

use super::{Basis, Placement, Prediction};

/// Kinds of program that are remembered. An engine that meets more starts afresh.
const MOST_KINDS: usize = 4096;

/// A placement expected to take at most this many times the best is tried now and then.
const WORTH_A_TRY: f64 = 1.5;

/// One slow run raises an expected time by at most this factor, which leaves it worth a try.
const MOST_GROWTH: f64 = 1.4;

/// The GPU must be expected to take at most this share of the CPU's time: a tie goes to the CPU.
const MARGIN: f64 = 0.97;

/// Planning takes some tens of microseconds. So when a program shorter than this goes to the CPU, so do
/// the next [`UNPLANNED_CALLS`] of its kind, without a plan.
const SHORT_SECONDS: f64 = 1e-3;
const UNPLANNED_CALLS: u32 = 15;

/// Typical figures can be this far from a machine's own, so a placement within it is worth one try.
const UNMEASURED: f64 = 3.0;

/// The time on the CPU, of programs that the GPU might do better, after which a long-lived process starts
/// that; and once it has, after which it compiles the kernels of one kind of program.
const WORTH_STARTING_SECONDS: f64 = 20e-3;
const WORTH_COMPILING_SECONDS: f64 = 2e-3;

/// A program that the GPU does this many times faster gains next to nothing from further runs on the CPU.
const WORTH_WAITING: f64 = 4.0;

/// What a long-lived process does about a program that would go to the CPU.
pub(crate) enum Venture {
    Nothing,
    /// Gets this placement ready in the background.
    Prepare(Placement),
    /// The same, and waits for that for up to so many seconds.
    Await(Placement, f64),
    /// Runs it there this once, to see how long that takes.
    Try(Placement),
}

#[derive(Default)]
struct History {
    /// The placement that leads, and for how many calls it has.
    leader: Placement,
    calls: u64,
    /// For each placement, the call before which it gets no turn, since it lost by far.
    next_turns: [u64; 3],
    /// What the leader was expected to take at the latest call.
    leading_seconds: f64,
    /// Observed time over predicted time, for the CPU, the GPU and both.
    corrections: [Option<f64>; 3],
    /// What compiled kernels, and data on the device, would have saved since that was last paid for.
    regret: f64,
    /// The calls that are still to go to the CPU without a plan, and what each of them loses there.
    unplanned: (u32, f64),
    /// The time that it has taken on the CPU while the GPU might have been quicker, and whether that has been tried.
    doubtful_seconds: f64,
    has_ventured: bool,
    has_waited: bool,
}

/// What an engine has learnt from its programs, by their [kinds](super::Problem::kind).
#[derive(Default)]
pub(crate) struct ObservedTimes {
    kinds: FxHashMap<u64, History>,
    /// What a started GPU would have saved so far, over all kinds.
    regret: f64,
    /// The doubtful seconds of all kinds.
    doubtful_seconds: f64,
}

fn slot(placement: Placement) -> usize {
    match placement {
        Placement::Auto | Placement::Cpu => 0,
        Placement::Gpu => 1,
        Placement::Both => 2,
    }
}

impl ObservedTimes {
    /// Scales the model's predictions by how such jobs have really run.
    pub fn correct(&self, kind: u64, predictions: &mut [Prediction]) {
        let Some(history) = self.kinds.get(&kind) else { return };
        for prediction in predictions {
            prediction.seconds *= history.corrections[slot(prediction.placement)].unwrap_or(1.0);
        }
    }

    /// The placement to use, given corrected predictions with the CPU's first.
    ///
    /// The GPU's first use is paid for once that much time has been lost without it, this job
    /// included. So no program takes more than twice what foresight would have needed.
    pub fn choose(&self, kind: u64, predictions: &[Prediction], started: bool) -> Placement {
        let (on_cpu, best) = (&predictions[0], best(predictions));
        let regret = if started {
            self.kinds.get(&kind).map_or(0.0, |history| history.regret)
        } else {
            self.regret
        };
        if regret + on_cpu.seconds - best.seconds >= best.first_use_seconds {
            best.placement
        } else {
            Placement::Cpu
        }
    }

    /// As [`choose`](Self::choose), for a job that will run: at ever longer intervals after
    /// the lead has changed it is a close rival's turn, so that a spell of bad luck shuts that out
    /// for at most as long again.
    pub fn decide(&mut self, kind: u64, predictions: &[Prediction], started: bool) -> Placement {
        let chosen = self.choose(kind, predictions, started);
        if self.kinds.len() >= MOST_KINDS {
            self.kinds.clear();
        }
        let history = self.kinds.entry(kind).or_default();
        if history.leader != chosen {
            (history.leader, history.calls, history.next_turns) = (chosen, 0, [0; _]);
        }
        history.calls += 1;
        let best = best(predictions);
        let lost = (predictions[0].seconds - best.seconds).max(0.0);
        if chosen == Placement::Cpu && predictions[0].seconds < SHORT_SECONDS {
            history.unplanned = (UNPLANNED_CALLS, lost);
        }
        if chosen != best.placement {
            history.regret += lost;
            self.regret += lost;
            return chosen;
        }
        (history.regret, history.leading_seconds) = (0.0, best.seconds);
        let is_rival = |other: &&Prediction| {
            other.placement != chosen
                && history.calls >= history.next_turns[slot(other.placement)]
                && other.first_use_seconds == 0.0
                && other.seconds <= WORTH_A_TRY * best.seconds
        };
        let mut rivals: Vec<_> = predictions.iter().filter(is_rival).collect();
        rivals.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let is_observed = history.corrections[slot(chosen)].is_some();
        if is_observed && history.calls > 1 && history.calls.is_power_of_two() && !rivals.is_empty()
        {
            return rivals[(history.calls.ilog2() - 1) as usize % rivals.len()].placement;
        }
        chosen
    }

    /// What to do about a job that has been [decided](Self::decide) for the CPU, where nobody minds work in the
    /// background and programs come again. It is told whether the GPU has started, whether its rival's
    /// kernels are compiled, and how long a kernel takes to compile.
    ///
    /// Kernels are compiled side by side. So once a program has lost that long on the CPU they are about due, and it
    /// waits for them this once, for at most twice as long.
    pub fn venture(
        &mut self,
        kind: u64,
        predictions: &[Prediction],
        basis: Basis,
        [started, is_compiled]: [bool; 2],
        compile_seconds: f64,
    ) -> Venture {
        let (history, [on_cpu, rivals @ ..]) = (self.kinds.entry(kind).or_default(), predictions)
        else {
            return Venture::Nothing;
        };
        let doubt = if basis == Basis::Assumed { UNMEASURED } else { WORTH_A_TRY };
        let rival = rivals
            .first()
            .filter(|rival| rival.seconds < doubt * on_cpu.seconds && !history.has_ventured);
        let Some(rival) = rival else { return Venture::Nothing };
        let seconds = on_cpu.seconds * f64::from(1 + history.unplanned.0);
        (history.doubtful_seconds, self.doubtful_seconds) =
            (history.doubtful_seconds + seconds, self.doubtful_seconds + seconds);
        if history.doubtful_seconds < WORTH_COMPILING_SECONDS
            || !started && self.doubtful_seconds < WORTH_STARTING_SECONDS
        {
            Venture::Nothing
        } else if !is_compiled {
            let is_due = started && history.calls > 1 && history.regret >= compile_seconds;
            let is_far_quicker = WORTH_WAITING * rival.seconds < on_cpu.seconds;
            if is_due && is_far_quicker && !std::mem::replace(&mut history.has_waited, true) {
                Venture::Await(rival.placement, 2.0 * history.regret)
            } else {
                Venture::Prepare(rival.placement)
            }
        } else {
            (history.has_ventured, history.unplanned.0) = (true, 0);
            Venture::Try(rival.placement)
        }
    }

    /// Whether a job goes to the CPU as the last of its kind did, with no need to [`decide`](Self::decide).
    pub fn repeats_on_cpu(&mut self, kind: u64) -> bool {
        let Some(History { unplanned: (calls @ 1.., lost), regret, .. }) =
            self.kinds.get_mut(&kind)
        else {
            return false;
        };
        (*calls, *regret, self.regret) = (*calls - 1, *regret + *lost, self.regret + *lost);
        true
    }

    /// Notes that the GPU could not do a job. Each failure makes it look four times slower for such jobs.
    pub fn observe_failure(&mut self, kind: u64) {
        for correction in &mut self.kinds.entry(kind).or_default().corrections[1..] {
            *correction = Some(4.0 * correction.unwrap_or(1.0));
        }
    }

    /// Notes that a job took `seconds` where the uncorrected model said `predicted`.
    ///
    /// Disturbances only ever add time, so a quicker run counts at once and a slower one gradually.
    pub fn observe(&mut self, kind: u64, placement: Placement, predicted: f64, seconds: f64) {
        let history = self.kinds.entry(kind).or_default();
        let correction = &mut history.corrections[slot(placement)];
        let (seen, known) = (seconds / predicted, correction.unwrap_or(1.0));
        if placement != history.leader && seconds > WORTH_A_TRY * history.leading_seconds {
            history.next_turns[slot(placement)] = 4 * history.calls;
        }
        *correction = Some(seen.min(known.midpoint(seen)).min(MOST_GROWTH * known));
    }
}

/// The quickest placement once the GPU is warm.
fn best(predictions: &[Prediction]) -> &Prediction {
    let handicapped = |prediction: &Prediction| {
        prediction.seconds * if prediction.placement == Placement::Cpu { MARGIN } else { 1.0 }
    };
    predictions
        .iter()
        .min_by(|a, b| handicapped(a).total_cmp(&handicapped(b)))
        .expect("the CPU can run any job")
}
