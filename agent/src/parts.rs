//! Puts together news from the store that was too large for one message.

use omega_proto::v1::{Assignments, Routes};

/// The parts that have come so far on one stream.
#[derive(Default)]
pub(crate) struct Parts {
    assignments: Option<Assignments>,
    routes: Option<Routes>,
}

impl Parts {
    /// Answers with the whole, at its last part.
    pub(crate) fn assignments(&mut self, mut part: Assignments) -> Option<Assignments> {
        let whole = self.assignments.get_or_insert_with(|| Assignments {
            revision: part.revision,
            complete: part.complete,
            ..Default::default()
        });
        for assignment in &mut part.assignments {
            assignment.template = assignment.template.saturating_add(whole.templates.len() as u32);
        }
        whole.assignments.extend(part.assignments);
        whole.templates.extend(part.templates);
        whole.removed.extend(part.removed);
        self.assignments.take_if(|_| !part.more)
    }

    /// Likewise.
    pub(crate) fn routes(&mut self, part: Routes) -> Option<Routes> {
        let whole = (self.routes)
            .get_or_insert_with(|| Routes { complete: part.complete, ..Default::default() });
        whole.routes.extend(part.routes);
        whole.removed.extend(part.removed);
        self.routes.take_if(|_| !part.more)
    }
}

#[test]
fn each_assignment_keeps_its_template() {
    use omega_proto::v1::{Assignment, TaskTemplate};
    let part = |job: &str, more| Assignments {
        complete: true,
        assignments: vec![Assignment::default()],
        templates: vec![TaskTemplate { job: job.into(), ..Default::default() }],
        more,
        ..Default::default()
    };
    let mut parts = Parts::default();
    assert_eq!(parts.assignments(part("a", true)), None);
    let whole = parts.assignments(part("b", false)).unwrap();
    let jobs = whole.assignments.iter().map(|it| &whole.templates[it.template as usize].job);
    assert_eq!((whole.complete, jobs.cloned().collect::<String>()), (true, "ab".into()));
    assert_eq!(parts.assignments(part("c", false)), Some(part("c", false)));
}
