//! The routes among which a program's placement is chosen.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::plan::{Conditions, Machine, Placement, Problem, Readiness, Route};

/// Searches that are remembered. An engine that meets more starts afresh.
const MOST_SEARCHES: usize = 256;

/// A route is no real alternative if what sets it apart takes less than this share of its time.
const TOKEN_SHARE: f64 = 0.1;

/// The latest search for each kind of program. One over many stages takes longer than their kernels may.
#[derive(Default)]
pub(super) struct Searches(Mutex<FxHashMap<u64, Search>>);

struct Search {
    problem: Problem,
    given: (Arc<Machine>, Readiness, Placement),
    routes: Vec<Route>,
}

impl Searches {
    /// The routes of a program, in the order CPU, GPU, both. `machine` is that of the `conditions`.
    pub fn routes(
        &self,
        problem: &Problem,
        machine: &Arc<Machine>,
        conditions: Conditions<'_>,
    ) -> Vec<Route> {
        if problem.steps.len() <= 1 {
            return conditions.search(problem);
        }
        let (kind, given) =
            (problem.kind(), (machine.clone(), conditions.readiness, conditions.placement));
        if let Some(known) = self
            .0
            .lock()
            .get(&kind)
            .filter(|known| known.given == given && known.problem == *problem)
        {
            return known.routes.clone();
        }
        let (routes, mut searches) = (alternatives(problem, conditions), self.0.lock());
        if searches.len() >= MOST_SEARCHES {
            searches.clear();
        }
        searches.insert(kind, Search { problem: problem.clone(), given, routes: routes.clone() });
        routes
    }
}

/// Where the model favours the CPU, the quickest route that uses the GPU gives it only some tiny stage.
/// Trying that would teach nothing, so the one that gives it all stands in. Likewise for sharing a tiny stage.
fn alternatives(problem: &Problem, conditions: Conditions<'_>) -> Vec<Route> {
    let mut routes = conditions.search(problem);
    let is_token = |route: &Route| {
        let own = route.stages.iter().filter(|price| price.choice.placement == route.placement);
        route.placement != Placement::Cpu
            && own.map(|price| price.seconds).sum::<f64>() < TOKEN_SHARE * route.seconds
    };
    if conditions.placement != Placement::Auto || routes[0].placement != Placement::Cpu {
        return routes;
    }
    routes.retain(|route| route.placement != Placement::Both || !is_token(route));
    if routes.get(1).is_some_and(|route| {
        is_token(route) && route.seconds >= (1.0 - TOKEN_SHARE) * routes[0].seconds
    }) {
        let all_on_gpu = Route::take(
            Conditions { placement: Placement::Gpu, ..conditions }.search(problem),
            None,
        );
        if all_on_gpu.fits && all_on_gpu.placement == Placement::Gpu {
            routes[1] = all_on_gpu;
        }
    }
    routes
}
