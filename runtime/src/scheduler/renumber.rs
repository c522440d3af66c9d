//! Replaces sparse names with dense numbers after loading, so that their sets become bitmaps and their indexes direct.
//!
//! The graph under a recursion of pairs is renumbered even if it is dense, to bring neighbours together.
//! A domain whose table would not fit in a share of the budget stays as it is.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_compute::encode;
use draupnir_cursors::{Access, BATCH, Batch, Morsel, Result, Version, Word};
use draupnir_ir::Kind;
use draupnir_planner::{Flow, FlowId, Graph, Load, NameDomain, Renumbered, Statistics, weight_of_copies};
use draupnir_storage::{Numbering, Reservation};

use crate::flows::{FlowStatistics, Flows, Patch, morsels};

/// With fewer rows, nothing that follows is likely to take long.
const LEAST_ROWS: u64 = 2000;

/// Numbers are sparse if they take up less than this fraction of their range.
const SPARSE: f64 = 8.0;

/// The ids of symbols are dense together, but those of one domain are scattered among the others. Up to this many
/// rows, renumbering them costs little beside loading them.
const MOST_SYMBOL_ROWS: u64 = 4 << 20;

/// Numbering by neighbourhood runs on one thread, for about a tenth of a second on this many links.
const MOST_LINKS: u64 = 1 << 20;

/// The tables of all domains take this fraction of the budget at most.
const BUDGET_SHARE: usize = 3;

/// The nanoseconds that numbering a value takes, roughly.
const NUMBER_COST: f64 = 15.0;

/// A loaded flow, and the places in its rows of some columns.
type Names = (FlowId, Vec<usize>);

/// Holds the graph of a run once that is [translated](Graph::translated), with what pays for it.
pub(super) type Translated = OnceCell<(Graph, Reservation)>;

pub(super) fn renumber<'a>(flows: &mut Flows<'a>, translated: &'a Translated) -> Result<()> {
    let mut room = flows.workspace.budget().limit() / BUDGET_SHARE;
    let mut tables = Vec::new();
    // Each domain that needs a translation, with the number of its values.
    let mut to_translate = Vec::new();
    let graph_bytes = flows.program.weight + weight_of_copies(flows.program);
    let page_group = flows.workspace.budget().page_group();
    page_group.set_next_use(u32::MAX);
    let recursions = flows.graph.strata.iter().filter(|stratum| !stratum.rounds.is_empty());
    let of_pairs = |flow: &Flow| flow.merge.is_some_and(|merge| merge.key_len(flow.order.len()) > 1);
    let members = recursions.flat_map(|stratum| &stratum.members).copied();
    let paired: HashSet<FlowId> = members.filter(|&member| of_pairs(&flows.graph.flows[member])).collect();
    for domain in &flows.graph.domains {
        // A number that has to be translated or ordered costs too much to be chosen for its neighbours alone.
        let is_free = !domain.is_ordered && !domain.needs_translation();
        let is_paired = is_free && domain.columns.iter().any(|(flow, _)| paired.contains(flow));
        // Only loaded flows have rows yet.
        let loaded = domain.columns.chunk_by(|one, other| one.0 == other.0).filter(|it| flows.rows(it[0].0) > 0);
        let place =
            |&(flow, column): &(FlowId, usize)| flows.graph.flows[flow].order.iter().position(|&it| it == column);
        let sources: Vec<Names> = loaded.map(|it| (it[0].0, it.iter().filter_map(place).collect())).collect();
        let Some((mut capacity, is_scattered)) = names_to_renumber(flows, &sources, is_paired)? else { continue };
        let copy_bytes = if domain.needs_translation() && to_translate.is_empty() { graph_bytes } else { 0 };
        let constants = domain.constants.iter().map(|constant| encode(constant, &flows.environment.symbols));
        let mut constants: Vec<Word> = constants.collect::<Result<_>>()?;
        while Numbering::bytes_for(capacity) + copy_bytes <= room {
            let mut numbering = Numbering::new(flows.workspace.budget(), capacity)?;
            if number_all(flows, &sources, &numbering)? && numbering.add(&constants) {
                // The order of a file may be worse than that of the numbers, so it takes a reason to replace them.
                if !arrange(flows, domain, &sources, &mut numbering)? && !is_scattered {
                    break;
                }
                room -= Numbering::bytes_for(capacity) + copy_bytes;
                let originals = page_group.put(numbering.originals(flows.workspace.budget())?)?;
                Arc::make_mut(&mut flows.originals)
                    .extend(domain.columns.iter().map(|&column| (column, originals.clone())));
                if domain.needs_translation() {
                    numbering.encode(&mut constants);
                    to_translate.push((Renumbered { domain: domain.clone(), numbers: constants }, numbering.count()));
                }
                tables.push((sources, numbering));
                break;
            }
            capacity = 4 * numbering.capacity();
        }
    }
    encode_loads(flows, &tables)?;
    drop(tables);
    if !to_translate.is_empty() {
        let (domains, counts): (Vec<_>, Vec<_>) = to_translate.into_iter().unzip();
        let paid = flows.workspace.budget().reserve(graph_bytes)?;
        flows.graph = &translated.get_or_init(|| (flows.graph.translated(&domains), paid)).0;
        domains.iter().zip(counts).try_for_each(|(it, count)| add_values(flows, &it.domain, count))?;
    }
    Ok(())
}

/// Replaces the names in the loaded flows with their numbers, side by side.
fn encode_loads(flows: &mut Flows, tables: &[(Vec<Names>, Numbering)]) -> Result<()> {
    let mut loaded = Vec::new();
    for &Load { flow, .. } in &flows.graph.loads {
        let own = tables.iter().flat_map(|(sources, numbering)| {
            let places = sources.iter().filter(|source| source.0 == flow).flat_map(|source| &source.1);
            places.map(move |&place| (place, numbering))
        });
        let own: Vec<(usize, &Numbering)> = own.collect();
        if !own.is_empty() {
            loaded.push((flow, std::mem::take(&mut flows.states[flow]), own));
        }
    }
    let encoded = flows.workspace.map(loaded, |(flow, state, own)| {
        let patch = |batch: &mut Batch| {
            own.iter().for_each(|&(place, numbering)| numbering.encode(&mut batch.columns[place][..batch.len]));
            Ok(())
        };
        Ok((flow, flows.rewritten(state, &flows.graph.flows[flow], &|| Some(Box::new(patch) as Patch))?))
    })?;
    encoded.into_iter().for_each(|(flow, state)| flows.states[flow] = state);
    Ok(())
}

/// Gives the numbers the order that suits their domain, and says whether one does.
fn arrange(flows: &Flows, domain: &NameDomain, sources: &[Names], numbering: &mut Numbering) -> Result<bool> {
    match domain.is_ordered {
        true => numbering.sort(flows.workspace.budget()).map(|()| true),
        false => cluster(flows, sources, numbering),
    }
}

/// Fills the next flow of a translated graph with the numbers of a domain and their values.
fn add_values(flows: &mut Flows, domain: &NameDomain, count: usize) -> Result<()> {
    let id = flows.states.len();
    // The profile knows only the flows of the first graph, and takes a copy for a temporary.
    flows.states.push(flows.empty(&flows.graph.flows[id].clone()));
    if domain.is_decoded {
        let originals = flows.originals[&domain.columns[0]].pin()?;
        let mut sink = flows.receiver(id).sink_of_new_rows()?;
        for (values, first) in originals.words()[..count].chunks(BATCH).zip((0..).step_by(BATCH)) {
            sink.push(&[&Vec::from_iter(first..first + values.len() as Word), values], values.len())?;
        }
        sink.finish()?;
    }
    flows.commit(id)?;
    flows.complete(id, None)
}

/// A generous guess at the different values of a domain, if it is worth renumbering, and whether it is so even
/// with no graph to order it by.
fn names_to_renumber(flows: &Flows, sources: &[Names], is_paired: bool) -> Result<Option<(usize, bool)>> {
    let rows: u64 = sources.iter().map(|source| flows.rows(source.0)).sum();
    if rows < flows.workspace.scaled(LEAST_ROWS as usize, 1) as u64 {
        return Ok(None);
    }
    let statistics = FlowStatistics::new(flows);
    let mut kind = Kind::Symbol;
    let mut distinct = 1f64;
    let mut least = Word::MAX;
    let mut greatest = 0;
    for (id, places) in sources {
        let flow = &flows.graph.flows[*id];
        let sample = flows.states[*id].receiver().backing.sample(Version::All, flow.order.len(), 64)?;
        for &place in places {
            kind = flow.columns[flow.order[place]].kind;
            distinct = distinct.max(statistics.spread(*id, Version::All, &[flow.order[place]]).distinct);
            let words = sample.iter().skip(place).step_by(flow.order.len());
            words.for_each(|&word| (least, greatest) = (least.min(word), greatest.max(word)));
        }
    }
    // A sample misses most of the rare values of a skewed column, so rows bound the guess from below too.
    let is_sparse = greatest.saturating_sub(least) as f64 > SPARSE * distinct.max(rows as f64 / 32.0);
    let is_scattered = is_sparse || (kind == Kind::Symbol && rows <= MOST_SYMBOL_ROWS);
    let wanted = is_scattered || (is_paired && (1..=MOST_LINKS).contains(&links_in(flows, sources)));
    statistics.failure.into_inner().map_or(Ok(wanted.then_some(((2.0 * distinct) as usize, is_scattered))), Err)
}

/// The rows that have two names of the domain.
fn links_in(flows: &Flows, sources: &[Names]) -> u64 {
    sources.iter().filter(|source| source.1.len() > 1).map(|source| flows.rows(source.0)).sum()
}

/// Numbers the names by neighbourhood, if they form a graph that is small enough, and says whether they do.
fn cluster(flows: &Flows, sources: &[Names], numbering: &mut Numbering) -> Result<bool> {
    // No worker holds its buffers meanwhile, so this may take their share.
    let room = flows.workspace.budget().limit() / BUDGET_SHARE;
    let count = links_in(flows, sources) as usize;
    if !(1..=MOST_LINKS as usize).contains(&count) || numbering.bytes_to_cluster(count) > room.min(1 << 30) {
        return Ok(false);
    }
    let _links = flows.workspace.budget().reserve(count * size_of::<[u32; 2]>())?;
    let mut links = Vec::with_capacity(count);
    for (flow, places) in sources.iter().filter(|source| source.1.len() > 1) {
        let backing = &flows.states[*flow].receiver().backing;
        let depth = flows.graph.flows[*flow].order.len();
        let mut batches = flows.environment.batches.take(&[depth])?;
        backing.cursor(Version::All, Access::Paged)?.scan(Morsel::WHOLE, depth, &mut batches[0], &mut |batch| {
            places[..2].iter().for_each(|&at| numbering.encode(&mut batch.columns[at][..batch.len]));
            links.extend((0..batch.len).map(|row| [0, 1].map(|end| batch.columns[places[end]][row] as u32)));
            Ok(())
        })?;
        flows.environment.batches.give_back(batches);
    }
    numbering.cluster(&links, flows.workspace.budget()).map(|()| true)
}

/// Says whether all values had room.
fn number_all(flows: &Flows, sources: &[Names], numbering: &Numbering) -> Result<bool> {
    let fits = AtomicBool::new(true);
    flows.workspace.map(sources.iter().collect(), |(flow, places)| {
        let backing = &flows.states[*flow].receiver().backing;
        let depth = flows.graph.flows[*flow].order.len();
        let shares = morsels(flows.workspace, flows.rows(*flow), NUMBER_COST * places.len() as f64);
        flows.workspace.share(shares.count(), |tasks| {
            let mut cursor = backing.cursor(Version::All, Access::Paged)?;
            let mut words = Vec::new();
            let mut batches = flows.environment.batches.take(&[depth])?;
            for task in tasks.take_while(|_| fits.load(Relaxed)) {
                cursor.scan(shares.get(task), depth, &mut batches[0], &mut |batch| {
                    words.clear();
                    (0..batch.len).for_each(|row| words.extend(places.iter().map(|&at| batch.columns[at][row])));
                    if fits.load(Relaxed) && !numbering.add(&words) {
                        fits.store(false, Relaxed);
                    }
                    Ok(())
                })?;
            }
            flows.environment.batches.give_back(batches);
            Ok(())
        })
    })?;
    Ok(fits.into_inner())
}
