//! Jobs with images: their specs, and the nodes that they fit.

use omega_cell::spec::complete;

use crate::world::*;

fn mount(path: &str, from: mount::From) -> Mount {
    Mount { path: path.into(), from: Some(from), ..Default::default() }
}

#[test]
fn a_container_goes_only_where_it_can_run_and_has_only_the_access_that_is_allowed() {
    let stopped = node(2)
        .allowing(&[])
        .but(|it| it.containers.as_mut().unwrap().unavailable = "no answer".into());
    let lenient = node(4).allowing(&[HostAccess::HostMounts, HostAccess::Privileged]);
    let mut world = World::with([node(1), stopped, node(3).allowing(&[]), lenient]);
    let mut answers = |job: JobSpec| {
        let id = world.submit(job);
        world.answers(id)
    };
    assert_eq!(answers(batch("plain", 1)), ["fits"; 4]);
    let usual = batch("usual", 1).contained(|it| it.add_capabilities = vec!["cap_chown".into()]);
    assert_eq!(
        answers(usual),
        ["runs no containers", "cannot run containers: no answer", "fits", "fits"]
    );

    let reaching = batch("reaching", 1).contained(|it| {
        it.add_capabilities = vec!["SYS_ADMIN".into()];
        it.mounts = vec![mount("/logs", mount::From::Host("/var/log".into()))];
    });
    assert_eq!(
        answers(reaching)[2..],
        ["was not started with --allow host-mounts,privileged", "fits"]
    );
    let sandbox = Some(Sandbox { host_network: true, ..Default::default() }.into());
    let networked = batch("networked", 1).contained(|_| {}).task(|it| it.sandbox = sandbox);
    assert_eq!(answers(networked)[2..], ["was not started with --allow host-network"; 2]);
}

#[test]
fn processes_add_to_their_tasks_container() {
    let volume = |name: &str| mount::From::Volume(name.into());
    let own = Container {
        user: "2".into(),
        mounts: vec![mount("/a/", volume("own"))],
        ..Default::default()
    };
    let job = batch("job", 1).contained(|it| {
        (it.user, it.args, it.read_only) = ("1".into(), vec!["x".into()], true);
        it.mounts = vec![mount("/a", volume("shared")), mount("/b", volume("shared"))];
    });
    let process = Process { name: "p".into(), container: Some(own), ..Default::default() };
    let spec = complete(job.task(|task| task.processes.push(process))).unwrap();
    let expected = Container {
        image: "app:1".into(),
        pull: Pull::Missing.into(),
        user: "2".into(),
        read_only: true,
        mounts: vec![mount("/a", volume("own")), mount("/b", volume("shared"))],
        ..Default::default()
    };
    assert_eq!(spec.task.as_ref().unwrap().processes[0].container, Some(expected));
    assert_eq!(complete(spec.clone()).unwrap(), spec);
}

#[test]
fn a_container_that_could_not_be_made_safely_is_refused() {
    let field = |change: &dyn Fn(&mut Container)| {
        complete(batch("job", 1).contained(change)).unwrap_err().field
    };
    for image in ["", "../containers/json", "a/../b", "app:1?x", "a b", "/app"] {
        assert_eq!(field(&|it| it.image = image.into()), "task.container.image", "{image}");
    }
    let volume = || mount("/data", mount::From::Volume("data".into()));
    for (bad, at) in [
        (volume().but(|it| it.sub_path = "../lock".into()), "sub_path"),
        (volume().but(|it| it.sub_path = "/etc".into()), "sub_path"),
        (volume().but(|it| it.path = "/omega/scratch".into()), "path"),
        (volume().but(|it| it.path = "/a/../..".into()), "path"),
        (mount("/data", mount::From::Volume("../up".into())), "volume"),
        (mount("/data", mount::From::Host("/a:/b".into())).but(|it| it.create = true), "create"),
    ] {
        assert_eq!(
            field(&|it| it.mounts = vec![bad.clone()]),
            format!("task.container.mounts[0].{at}")
        );
    }
    let container = Some(Container { image: "app:1".into(), ..Default::default() });
    let mixed =
        batch("job", 1).task(|it| it.processes = vec![Process { container, ..Default::default() }]);
    assert_eq!(complete(mixed).unwrap_err().field, "task.container.image");
}

#[test]
fn one_of_several_selectors_will_do_and_labels_compare_as_numbers() {
    let cores = |number, count| node(number).labelled("cores", count);
    let mut world = World::with([
        cores(1, "10"),
        cores(2, "9"),
        cores(3, "many"),
        node(4).labelled("zone", "a"),
    ]);
    let any_of = [label("cores", Operator::Above, &["9"]), label("zone", Operator::In, &["a"])];
    let job = batch("job", 1)
        .rules(|it| it.any_of = any_of.map(|it| Selector { requirements: vec![it] }).into());
    let (id, unmet) = (world.submit(job), "labels do not meet cores>9 or zone=a");
    assert_eq!(world.answers(id), ["fits", unmet, unmet, "fits"]);
}

#[test]
fn a_document_can_hold_and_release_its_job() {
    let mut world = World::new();
    let mut apply = |held| {
        let result = world
            .request(jobs([batch("job", 1)]).but(|it| it.documents[0].held = held))
            .unwrap()
            .remove(0);
        (result.effect(), world.job(JobId(result.job_id)).status().held)
    };
    assert_eq!(apply(Some(true)), (Effect::Created, true));
    assert_eq!(apply(None), (Effect::Unchanged, true));
    assert_eq!(apply(Some(false)), (Effect::Updated, false));
    assert_eq!(apply(Some(false)), (Effect::Unchanged, false));
}
