//! A sentence or two about a case, worked out from its numbers.

use super::rows::{by_size, is_sweep, rivals};
use super::units::{bytes, percent, rough_size, size, time, times};
use crate::bench::{BreakEven, Crossing, Measurement, Results, Setup, break_evens};
use crate::profile::Phase;

/// Times nearer to each other than this ratio are called level.
const LEVEL: f64 = 1.05;

/// What the measurements of `case` show, in a sentence or two. Gives `None` if it has none.
///
/// With four sizes or more, that is the size from which the GPU wins, and otherwise which way is
/// fastest. The five classic cases of `breakeven bench`, which are known by their names and those
/// of their ways, each answer a question of their own.
pub fn verdict(results: &Results, case: &str) -> Option<String> {
    let case = results.of_case(case);
    (!case.is_empty()).then(|| Verdict::on(&case, &results.setup).answer)
}

pub(super) struct Verdict {
    pub question: &'static str,
    pub answer: String,
}

impl Verdict {
    /// `case` holds at least one measurement.
    pub fn on(case: &[&Measurement], setup: &Setup) -> Self {
        let question = "Which way is fastest?";
        if let Some(wrong) = case.iter().find(|each| !each.verified) {
            let (way, n) = (&wrong.way, size(wrong.case.n));
            let answer = format!("{way} gave a wrong result at n = {n}, so there is no verdict.");
            return Self { question, answer };
        }
        let largest = by_size(case).pop().unwrap_or_default();
        let ways = Ways(&largest);
        Self::particular(case, ways, setup).unwrap_or_else(|| Self {
            question,
            answer: fastest(ways, largest.len() < case.len(), setup),
        })
    }

    /// The case's own question, if it has one and the ways that answer it were measured.
    fn particular(case: &[&Measurement], ways: Ways, setup: &Setup) -> Option<Self> {
        let (question, answer) = match &*case[0].case.name {
            name if name == "trig-sum" || is_sweep(case) => (
                "From what size does the GPU win, cold and warm?",
                break_even(&break_evens(case, setup), case)?,
            ),
            "threshold" => (
                "What do start-up, allocation and copies cost beside the kernel?",
                overheads(ways, setup)?,
            ),
            "saxpy" => ("Can the GPU beat the CPU with the copies counted?", copies(ways, setup)?),
            "add" => ("Why does a fast kernel not make a fast program?", kernel_share(ways)?),
            "jobs" => ("What do streams gain, and what does batching?", streams(ways)?),
            _ => return None,
        };
        Some(Self { question, answer })
    }
}

/// The ways of one case at one size.
#[derive(Clone, Copy)]
struct Ways<'a>(&'a [&'a Measurement]);

impl<'a> Ways<'a> {
    fn named(self, name: &str) -> Option<&'a Measurement> {
        self.0.iter().copied().find(|each| each.way == name)
    }

    fn fastest_from_host(self) -> Option<&'a Measurement> {
        let from_host = self.0.iter().copied().filter(|each| !is_resident(each));
        from_host.min_by(|a, b| a.seconds.total_cmp(&b.seconds))
    }

    /// Such as "2.0× faster than one thread and level with rayon".
    fn against_rivals(self, way: &Measurement) -> Option<String> {
        let is_other =
            |each: &&Measurement| each.way != way.way && (each.baseline || way.phases.uses_gpu());
        let part = |other| format!("{} {}", against(way, other), spoken(&other.way));
        listed(rivals(self.0).into_iter().filter(is_other).map(part).collect(), "and")
    }

    /// Such as " and 2.0× slower than Breakeven's CPU code", if that was measured.
    fn and_own_cpu(self, seconds: f64) -> String {
        let clause = |cpu: &Measurement| {
            format!(" and {} {}", relative(seconds, cpu.seconds), spoken("cpu"))
        };
        self.named("cpu").map(clause).unwrap_or_default()
    }
}

fn is_resident(way: &Measurement) -> bool {
    way.phases.uses_gpu() && !way.phases.crosses_link()
}

fn spoken(way: &str) -> &str {
    match way {
        "one-thread" => "one thread",
        "cpu" => "Breakeven's CPU code",
        _ => way,
    }
}

/// "a, b and c", with any `conjunction`.
fn listed(parts: Vec<String>, conjunction: &str) -> Option<String> {
    Some(match parts.split_last()? {
        (only, []) => only.clone(),
        (last, others) => format!("{} {conjunction} {last}", others.join(", ")),
    })
}

/// "2.0× faster than", "level with" or "2.0× slower than".
fn against(way: &Measurement, other: &Measurement) -> String {
    relative(way.seconds, other.seconds)
}

fn relative(seconds: f64, other: f64) -> String {
    match other / seconds {
        gain @ LEVEL.. => format!("{} faster than", times(gain)),
        gain if 1.0 / gain >= LEVEL => format!("{} slower than", times(1.0 / gain)),
        _ => "level with".into(),
    }
}

fn copy_time(way: &Measurement) -> f64 {
    way.phases.time(Phase::Upload) + way.phases.time(Phase::Download)
}

fn overheads(ways: Ways, setup: &Setup) -> Option<String> {
    let (naive, containers) = (ways.named("naive-gpu")?, ways.named("containers")?);
    let [kernel, allocation] =
        [Phase::Kernel, Phase::Allocate].map(|phase| naive.phases.time(phase));
    let adds = if containers.seconds < LEVEL * naive.seconds { "nothing" } else { "to that" };
    Some(format!(
        "The kernel takes {}, {} of the naive call; allocation takes {}, the copies {}, and \
         start-up {} before any of it. A container adds {adds}: with DeviceVec the same steps are \
         {} the naive ones.",
        time(kernel),
        percent(kernel / naive.phases.seconds),
        time(allocation),
        time(copy_time(naive)),
        time(setup.gpu.as_ref()?.start_up),
        against(containers, naive),
    ))
}

fn copies(ways: Ways, setup: &Setup) -> Option<String> {
    let [ordinary, pinned, resident, one_thread] =
        ["gpu", "gpu-pinned", "resident", "one-thread"].map(|name| ways.named(name));
    let (ordinary, pinned, resident) = (ordinary?, pinned?, resident?);
    let gpu = setup.gpu.as_ref()?;
    Some(format!(
        "With the copies counted the GPU is {}; from pinned memory it is {} that, and so {}. The \
         kernel alone is {} one thread{}, but every byte must cross a link {} slower than the GPU's \
         own memory.",
        ways.against_rivals(ordinary)?,
        against(pinned, ordinary),
        ways.against_rivals(pinned)?,
        against(resident, one_thread?),
        ways.and_own_cpu(resident.seconds),
        times(gpu.device_bandwidth / gpu.upload_bandwidth),
    ))
}

fn kernel_share(ways: Ways) -> Option<String> {
    let (naive, one_thread) = (ways.named("naive-gpu")?, ways.named("one-thread")?);
    let kernel = *naive.phases.busy.get(&Phase::Kernel)?;
    let moved =
        naive.phases.moved(Phase::Upload).saturating_add(naive.phases.moved(Phase::Download));
    let (staged, best) = (ways.named("gpu")?, ways.fastest_from_host()?);
    let better = match best.seconds * LEVEL < staged.seconds {
        true if best.phases.uses_gpu() => {
            format!("; {} is {} that", best.way, against(best, staged))
        }
        true => format!("; staying on the CPU is {} that", against(best, staged)),
        false => String::new(),
    };
    Some(format!(
        "The kernel takes {} and is {} one thread{}, but copying {} takes {}, so the naive program is \
         {} one thread. With its copies staged and overlapped the GPU is {} one thread{}{better}.",
        time(kernel),
        relative(kernel, one_thread.seconds),
        ways.and_own_cpu(kernel),
        bytes(moved),
        time(copy_time(naive)),
        against(naive, one_thread),
        against(staged, one_thread),
        ways.and_own_cpu(staged.seconds),
    ))
}

fn streams(ways: Ways) -> Option<String> {
    let [shared, separate, batched] =
        ["default-stream", "streams", "gpu"].map(|name| ways.named(name));
    let (shared, separate, batched) = (shared?, separate?, batched?);
    let on_cpu = match ways.fastest_from_host().filter(|best| !best.phases.uses_gpu()) {
        Some(best) => {
            format!(" The CPU is {} even the batch.", against(best, batched))
        }
        None => String::new(),
    };
    Some(format!(
        "A stream for each thread is {} one shared stream; batching the jobs into one call is {} \
         the streams and {} the shared one.{on_cpu}",
        against(separate, shared),
        against(batched, separate),
        against(batched, shared),
    ))
}

fn break_even(all: &[BreakEven], case: &[&Measurement]) -> Option<String> {
    let subject = all.iter().find(|each| each.way == "gpu").or(all.iter().find(|each| each.cold));
    let way = &subject.or(all.first())?.way;
    let of_way = |cold| all.iter().filter(move |each| each.way == *way && each.cold == cold);
    let clause = |alike: &[&BreakEven]| {
        let never = matches!(alike[0].crossing, Crossing::Never { .. });
        let rivals = alike.iter().map(|each| spoken(&each.against).into()).collect();
        let rival = listed(rivals, if never { "or" } else { "and" }).unwrap_or_default();
        match alike[0].crossing {
            Crossing::Below { n } => format!("beats {rival} already at {}", size(n)),
            Crossing::At { n } => format!("beats {rival} from about {} elements", rough_size(n)),
            Crossing::Beyond { n } => {
                format!("should beat {rival} from about {} elements (projected)", rough_size(n))
            }
            Crossing::Never { .. } => format!("never beats {rival}"),
        }
    };
    let clauses = |cold| {
        let all: Vec<_> = of_way(cold).collect();
        let alike = all.chunk_by(|a, b| match (a.crossing, b.crossing) {
            (Crossing::Never { .. }, Crossing::Never { .. }) => true,
            (a, b) => a == b,
        });
        listed(alike.map(clause).collect(), "and").unwrap_or_default()
    };
    let (warm, cold) = (clauses(false), clauses(true));
    if warm.is_empty() {
        return None;
    }

    let subject = if way == "gpu" { "the GPU" } else { way };
    let why = of_way(false).find_map(|each| why_never(each, case)).unwrap_or_default();
    let mut text = format!("Warm, {subject} {warm}{why}.");
    if !cold.is_empty() {
        let measured = case.iter().filter_map(|each| each.cold.filter(|_| each.way == *way));
        let how = match measured.reduce(f64::min) {
            Some(seconds) => format!("in a fresh process ({} at the least)", time(seconds)),
            None => "with start-up added".into(),
        };
        text += &format!(" Cold, {how}, it {cold}.");
    }
    Some(text)
}

/// What keeps a way from catching up, as the end of a sentence.
fn why_never(break_even: &BreakEven, case: &[&Measurement]) -> Option<String> {
    let Crossing::Never { largest, slower_by } = break_even.crossing else { return None };
    let way = case.iter().find(|each| each.way == break_even.way && each.case.n == largest)?;
    let (phase, _) = way.phases.busy.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    let cause = match phase {
        Phase::Stage => "staging the data through pinned memory",
        Phase::Upload | Phase::Download | Phase::LinkAndKernel => "moving the data over the link",
        Phase::Allocate => "allocating",
        _ => "in the kernel",
    };
    let (n, rival) = (size(largest), spoken(&break_even.against));
    let [own, rivals] = [way.seconds, way.seconds / slower_by].map(time);
    Some(format!(
        ": at {n} it takes {own}, chiefly {cause}, and {rival} does the whole job in {rivals}"
    ))
}

fn fastest(ways: Ways, other_sizes: bool, setup: &Setup) -> String {
    let at = if other_sizes { format!(" at {}", size(ways.0[0].case.n)) } else { String::new() };
    let mut sentences = Vec::new();
    if let Some(best) = ways.fastest_from_host() {
        let gain = ways.against_rivals(best).map(|gain| format!(", {gain}")).unwrap_or_default();
        let (way, time) = (&best.way, time(best.seconds));
        sentences.push(format!("The fastest way from host memory{at} is {way}: {time}{gain}."));
    }
    let flushed = ways.named("resident-flushed").filter(|_| ways.named("resident").is_some());
    let is_rival = |way: &&&Measurement| is_resident(way) && Some(**way) != flushed;
    let mut resident: Vec<_> = ways.0.iter().filter(is_rival).collect();
    resident.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let at = if sentences.is_empty() { &at } else { "" };
    let lead = format!("With the data already on the device{at},");
    match resident[..] {
        [] => {}
        [only] => sentences.push(format!("{lead} the job takes {}.", time(only.seconds))),
        [best, next, ..] => sentences.push(format!(
            "{lead} the fastest way is {}: {}, {} {}.",
            best.way,
            time(best.seconds),
            against(best, next),
            next.way,
        )),
    }
    if let Some(flushed) = flushed {
        sentences.push(format!("One call with the cache flushed takes {}.", time(flushed.seconds)));
    }
    if setup.gpu.is_none() {
        sentences.push("With no GPU there is no break-even size to find.".into());
    }
    sentences.join(" ")
}
