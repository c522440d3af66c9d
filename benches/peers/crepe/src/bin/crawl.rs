//! The pages that a crawl finds, and those it misses. Nearly all of the data is strings.

use peer_facts::{Run, Symbol};

crepe::crepe! {
    @input struct Link(Symbol, Symbol);
    @input struct Seed(Symbol);
    @output struct Found(Symbol);
    @output struct Missed(Symbol);

    Found(p) <- Seed(p);
    Found(q) <- Found(p), Link(p, q);
    Missed(p) <- Link(p, _), !Found(p);
}

fn main() {
    let mut run = Run::start();
    let mut program = Crepe::new();
    program.extend(run.rows("link").map(|(a, b)| Link(a, b)));
    program.extend(run.rows("seed").map(|(a,)| Seed(a)));
    let (found, missed) = program.run_with_hasher::<peer_crepe::Hasher>();
    run.print_size("found", found.len());
    run.write("missed", missed.into_iter().map(|Missed(a)| (a,)));
    run.finish()
}
