//! The pages that a crawl finds, and those it misses. Nearly all of the data is strings.

use peer_facts::Run;

peer_flowlog::program!("crawl");

fn main() {
    let mut run = Run::start();
    let mut engine = program::BatchEngine::new(run.threads());
    engine.insert_link(run.read("link"));
    engine.insert_seed(run.read("seed"));
    let results = engine.run();
    run.print_size("found", results.found_size);
    run.write("missed", results.missed);
    run.finish()
}
