//! Classification of an OWL EL ontology by consequence-based saturation.

use peer_facts::Run;

peer_flowlog::program!("ontology");

fn main() {
    let mut run = Run::start();
    let mut engine = program::BatchEngine::new(run.threads());
    engine.insert_ismainclass(run.read("isMainClass"));
    engine.insert_issubclass(run.read("isSubClass"));
    engine.insert_subclassof(run.read("subClassOf"));
    engine.insert_conj(run.read("conj"));
    engine.insert_exists(run.read("exists"));
    engine.insert_subprop(run.read("subProp"));
    let results = engine.run();
    run.print_size("below", results.below_size);
    run.print_size("link", results.link_size);
    run.write("taxonomy", results.taxonomy);
    run.finish()
}
