//! The cursor of the keyed backings, over the layers of one version, newest first.

use draupnir_cursors::{Batch, Consumer, Cursor, Morsel, Probes, Result, SetConsumer};
use smallvec::SmallVec;

use super::filler::{Filler, blocks_of};
use super::search::{Hit, KeySearch, Layer, Locate, Wanted};
use crate::run::{InnerLevel, RunBuilder};

/// A cursor that finds keys through the directories of the runs. It takes no notice of the range of a probe.
pub struct Seeker<'a, D = InnerLevel> {
    pub layers: SmallVec<[Layer<'a, D>; 1]>,
    pub builder: &'a RunBuilder,
}

impl<D: Locate> Seeker<'_, D> {
    #[inline]
    pub fn find(&mut self, probes: &Probes, wanted: Wanted, take: impl FnMut(&[Hit]) -> Result<()>) -> Result<()> {
        D::locate(&KeySearch::new(probes, self.builder, wanted), &mut self.layers, take)
    }
}

impl<D: Locate> Cursor for Seeker<'_, D> {
    fn scan(&mut self, morsel: Morsel, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let mut filler = Filler::new(batch, consume, 0..depth);
        let mut layers = &mut self.layers[..];
        let mut before = 0;
        for (index, share) in blocks_of(morsel, layers.iter().map(Layer::blocks).sum()) {
            while index - before >= layers[0].blocks() {
                before += layers[0].blocks();
                layers = &mut layers[1..];
            }
            filler.part(layers[0].block(index - before)?, share, true)?;
        }
        filler.flush()
    }

    fn seek_to_key(&mut self, probes: &Probes, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let mut filler = Filler::new(batch, consume, probes.keys.len()..depth);
        let wanted = if probes.keys.len() == depth { Wanted::First } else { Wanted::All };
        self.find(probes, wanted, |hits| filler.hits(hits))?;
        filler.flush()
    }

    fn contains(&mut self, probes: &Probes, found: &mut [bool]) -> Result<()> {
        if probes.keys.is_empty() {
            found.fill(!self.layers.is_empty());
            return Ok(());
        }
        found.fill(false);
        self.find(probes, Wanted::Any, |hits| {
            hits.iter().for_each(|hit| found[hit.probe as usize] = true);
            Ok(())
        })
    }

    fn sets(&mut self, probes: &Probes, consume: &mut SetConsumer) -> Result<()> {
        let whole_key = probes.keys.len() + 1 >= self.builder.arity;
        let mut lend = |hit: &Hit| match whole_key {
            true => hit.block.try_pieces(hit.groups(), |set| consume(hit.probe as usize, set)),
            false => hit.groups().try_for_each(|group| consume(hit.probe as usize, hit.block.set(group))),
        };
        self.find(probes, Wanted::All, |hits| hits.iter().try_for_each(&mut lend))
    }

    fn weigh(&mut self, probes: &Probes, sizes: &mut [usize]) -> Result<()> {
        sizes.fill(0);
        self.find(probes, Wanted::All, |hits| {
            hits.iter().for_each(|hit| sizes[hit.probe as usize] += hit.block.weight_of(hit.groups()));
            Ok(())
        })
    }
}
