//! Each format is recognised by its content, and nothing in it is dropped silently.

use std::{env, fs, io::Write, path::PathBuf};

use flate2::{Compression, write::GzEncoder};
use omega_sim::workload::{self, Amounts, Class, Durations, FOREVER, Format, SECOND, Workload};

const HEADER: &str = "job_id,submit_s,workload,tasks,duration_s,cpus_per_task,mem_per_task\n";
const ROWS: &str = "1,4.5,Batch,31,1394.25,0.5,2\n2,1.125,Service,2,60,1,0.25\n";
const NODES: &str = "sn,cpu_milli,memory_mib,gpu,model\nn-0,64000,1024,2,P100\nn-0,8000,512,0,\n";

/// The files' names say nothing of their formats. An error has the folder taken out.
fn read_all(contents: &[&[u8]]) -> Result<Workload, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = |index| folder.path().join(format!("input{index}"));
    let paths: Vec<_> = (0..contents.len()).map(path).collect();
    paths.iter().zip(contents).for_each(|(path, content)| fs::write(path, content).unwrap());
    let prefix = format!("{}/", folder.path().display());
    workload::read(&paths).map_err(|error| error.to_string().replace(&prefix, ""))
}

fn read(content: impl AsRef<[u8]>) -> Result<Workload, String> {
    read_all(&[content.as_ref()])
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn notes(workload: &Workload) -> Vec<String> {
    let without_file = |note: String| note.split_once(": ").unwrap().1.to_owned();
    workload.notes.iter().map(|note| without_file(note.to_string())).collect()
}

fn amounts(cpu_millis: u64, memory_mib: u64, gpu_millis: u64) -> Amounts {
    Amounts::new(cpu_millis, memory_mib << 20, gpu_millis)
}

#[test]
fn a_job_list_is_read_exactly_and_put_in_order() {
    let workload = read(format!("{HEADER}{ROWS}3,9,Batch,0,1,1,1\n")).unwrap();
    let facts: Vec<_> = (workload.jobs.iter())
        .map(|job| (job.submit_us, job.class, job.tasks, job.durations.of(0), job.needs))
        .collect();
    assert_eq!(
        facts,
        [
            (1_125_000, Class::Service, 2, 60 * SECOND, amounts(1000, 256, 0)),
            (4_500_000, Class::Batch, 31, 1_394_250_000, amounts(500, 2048, 0)),
        ]
    );
    assert_eq!(notes(&workload), ["skipped 1 (first on line 4): jobs with no tasks"]);
}

#[test]
fn a_job_list_reads_the_same_however_it_was_saved() {
    let plain = format!("{HEADER}{ROWS}");
    let continental = plain.replace(',', ";").replace('.', ",");
    let texts = [
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.replace('\n', "\r"),
        plain.replace(',', "\t"),
        plain.replace("\n1,", "\n#1,").replace('\n', ",\n"),
        plain.replace(',', ", "),
        plain.replace('\n', ",,\n"),
        plain.replace("1394.25", "\"1,394.25\"").replace("Batch", "\"batch\""),
        plain.replace("submit_s", " Submit (s)").replace("cpus_per_task", "CPUs per task"),
        format!("Jobs of May,,\n\n{HEADER}\n,,,,,,\n# a remark\n{ROWS}{HEADER}"),
        format!("sep=;\n{}", continental.replace("1394", "1.394")),
        continental,
        "mem_per_task,job_id,tasks,workload,cpus_per_task,duration_s,submit_s\n\
         2,\"a, b\nc\",31.0,Batch,5e-1,1394.25,4.5\n0.25,,2,Service,1,60,1.125"
            .into(),
    ];
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let two_members = [gzip(HEADER), gzip(ROWS)].concat();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, two_members]) {
        assert_eq!(read(&bytes), read(&plain), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn columns_that_are_not_read_are_named_with_what_they_may_have_meant() {
    let header = HEADER.replace('\n', ",remark,priorty,user,users,\n");
    let workload = read(format!("{header}1,0,batch,1,1,1,1,urgent,300,ann,2,\n")).unwrap();
    assert_eq!((workload.jobs[0].priority, workload.jobs[0].user), (None, 1));
    let note = "skipped 3 (first on line 1): columns that a job list does not have: \
                `priorty` (did you mean `priority`?), `remark`, `users`";
    assert_eq!(notes(&workload), [note]);

    let file = tempfile::NamedTempFile::new().unwrap();
    let pods = "cpu_milli,memory_mib,num_gpu,gpu_milli,pod_phase,gpu_specs\n1,1,1,1,Running,T4\n";
    fs::write(&file, pods).unwrap();
    let reason = "columns that a pod list does not have: `gpu_specs` (did you mean `gpu_spec`?)";
    assert_eq!(workload::read_pods(file.path()).unwrap().notes[0].reason, reason);
}

#[test]
fn a_bad_value_is_refused_with_its_line_and_column() {
    for (row, cause) in [
        ("1,NaN,Batch,1,1,1,1", "`submit_s` is `NaN`; give a number from 0 to"),
        ("1,1,Batch,1,-5,1,1", "`duration_s` is `-5`"),
        ("1,1,Batch,1,1e300,1,1", "`duration_s` is `1e300`"),
        ("1,1,Batch,99999999999,1,1,1", "`tasks` is `99999999999`"),
        ("1,1,Batch,1.5,1,1,1", "`tasks` is `1.5`; give a whole number"),
        ("Total,1,Batch,1,1,1,1", "this is a row of totals"),
        ("1,1,Cron,1,1,1,1", "`workload` is `Cron`; give batch, service or mapreduce"),
        ("1,1,mapreduce,1,1,1,1", "`workers` is empty"),
        ("1,1,Batch,1,1,1", "`mem_per_task` is empty"),
        ("1,1,Batch,1,1,0,5,1", "this row has more cells than the header"),
        ("1,1,Batch,1,\"1,500\",1,1", "`duration_s` is `1,500`, which may mean 1.5 or 1500"),
        ("\"1,1,Batch,1,1,1,1\n2\",1,Batch,1,1,1,1", "a quote opens here"),
    ] {
        let error = read(format!("{HEADER}\n{row}\n")).unwrap_err();
        assert!(error.starts_with(&format!("input0: line 3: {cause}")), "{error}");
    }
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_the_cause() {
    let packed = gzip(&format!("{HEADER}{ROWS}"));
    let no_tasks = HEADER.replace("tasks,", "");
    let twice = HEADER.replace("job_id", "Tasks");
    for (content, cause) in [
        (b" \n".as_slice(), "the file is empty"),
        (HEADER.as_bytes(), "there are no jobs in it"),
        (no_tasks.as_bytes(), "line 1: there is no column `tasks`"),
        (twice.as_bytes(), "line 1: two columns are named `tasks`"),
        (&packed[..packed.len() - 9], "this gzip file is cut short"),
        (b"PK\x03\x04\0", "this is a workbook"),
        (b"j\0o\0b\0", "this is not text"),
        (b"Call me Ishmael.", "this is not a job list, an SWF log"),
        (NODES.as_bytes(), "this lists nodes"),
    ] {
        let error = read(content).unwrap_err();
        assert!(error.starts_with(&format!("input0: {cause}")), "{error}");
    }
    let error = read_all(&[&packed, &packed]).unwrap_err();
    assert_eq!(error, "input0 and input1 both hold jobs; name one of them");
}

/// A line of a log, from its submit time, run time, processors given and asked for, and limit.
fn swf(jobs: &[[i64; 5]]) -> String {
    let line = |[submit, run, given, asked, limit]: &[i64; 5]| {
        format!("1 {submit} -1 {run} {given} -1 -1 {asked} {limit} -1 1 7 1 -1 -1 -1 -1 -1\n")
    };
    jobs.iter().map(line).collect()
}

#[test]
fn an_swf_log_is_repaired_where_it_can_be() {
    let jobs = swf(&[
        [50, 10, 4, 2, 60],
        [10, 0, 1, 1, 60],
        [20, 99, 1, 1, 60],
        [30, 10, 3, -1, -1],
        [40, -1, 1, 1, 60],
        [40, 10, 9, 9, 60],
        [40, 10, -1, -1, 60],
    ]);
    let workload = read(format!("; MaxNodes: 2\n; MaxProcs: 8\n{jobs}8 60 -1")).unwrap();
    assert_eq!((workload.format, workload.nodes[0].capacity), (Format::Swf, amounts(8000, 0, 0)));
    let facts: Vec<_> = (workload.jobs.iter())
        .map(|job| (job.needs.cpu_millis, job.durations.of(0) / SECOND, job.limit_us))
        .collect();
    let minute = Some(60 * SECOND);
    assert_eq!(
        facts,
        [(1000, 1, minute), (1000, 60, minute), (3000, 10, None), (2000, 10, minute)]
    );
    let notes: Vec<_> = workload.notes.iter().map(|note| (note.first_line, note.skipped)).collect();
    let skipped = [7, 8, 9, 10].map(|line| (line, true));
    assert_eq!(notes, [[4, 5, 6, 6].map(|line| (line, false)), skipped].concat());
}

#[test]
fn without_max_procs_the_pool_is_max_nodes_or_the_widest_job() {
    let jobs = swf(&[[0, 10, 5, 5, 60]]);
    let pool = |header| read(format!("{header}{jobs}")).unwrap().nodes[0].capacity.cpu_millis;
    assert_eq!([pool("; MaxProcs: -1\n; MaxNodes: 16\n"), pool("")], [16_000, 5_000]);
}

#[test]
fn googles_events_become_jobs_and_machines() {
    let event = |second: u64, job, task, kind, cpu| {
        format!("{},,{job},{task},,{kind},u=,0,9,{cpu},0.25,0,0\n", second * SECOND)
    };
    let early = [event(0, 1, 0, 0, "0.5"), event(0, 1, 1, 0, ""), event(0, 1, 2, 0, "2.5e-1")];
    let late = [
        event(600, 1, 0, 1, "0.5"),
        event(610, 1, 0, 2, "0.5"),
        event(620, 1, 0, 1, "0.5"),
        event(625, 1, 0, 4, "0.5"),
        event(630, 1, 1, 1, "0.5"),
        event(640, 2, 0, 0, "0.5"),
        event(650, 2, 0, 5, "0.5"),
    ];
    let machines = "0,5,0,p=,0.5,0.25\n605000000,6,0,p=,1,1\n607000000,5,1,p=,0.5,0.25\n";
    let (late, early) = (gzip(&late.concat()), early.concat());
    let workload = read_all(&[&late, machines.as_bytes(), early.as_bytes()]).unwrap();

    let [alike, smaller] = workload.jobs.as_slice() else { panic!("{:?}", workload.jobs) };
    assert_eq!(alike.durations, Durations::Each([15 * SECOND, FOREVER].into()));
    assert_eq!((alike.class, alike.priority), (Class::Service, Some(200)));
    assert_eq!((smaller.tasks, smaller.needs.cpu_millis * 2), (1, alike.needs.cpu_millis));
    assert_eq!(alike.needs, workload.nodes[0].capacity);
    assert_eq!(workload.nodes.iter().map(|node| node.present).collect::<Vec<_>>(), [true, false]);
    let events = workload.node_events.iter().map(|it| (it.at_us, it.node, it.capacity.is_some()));
    assert_eq!(events.collect::<Vec<_>>(), [(5 * SECOND, 1, true), (7 * SECOND, 0, false)]);
    assert_eq!(workload.end_us, Some(50 * SECOND));
    assert_eq!(
        notes(&workload),
        [
            "repaired 2 (first on line 2): tasks whose end lies beyond the trace never end",
            "repaired 1 (first on line 3): jobs whose tasks differ or arrive apart are split",
            "skipped 1 (first on line 6): tasks that end without being seen to start",
        ]
    );
}

#[test]
fn a_pod_list_with_times_is_replayed_on_its_nodes() {
    let pods = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,creation_time,\
                deletion_time,scheduled_time\n\
                a,6000,64,1,460,V100|P100|P100,LS,5,100,10\nb,1000,0,4,1000,,BE,6,7,6\n\
                c,1000,0,0,0,,BE,8,9,\n";
    let workload = read_all(&[pods.as_bytes(), NODES.as_bytes()]).unwrap();
    let [share, whole] = workload.jobs.as_slice() else { panic!("{:?}", workload.jobs) };
    assert_eq!((share.needs, share.durations.of(0)), (amounts(6000, 64, 460), 90 * SECOND));
    assert_eq!(share.gpu_models.as_deref().unwrap(), ["P100", "V100"]);
    assert_eq!((whole.needs.gpu_millis, whole.class), (4000, Class::Batch));
    assert_eq!(workload.nodes[0].capacity, amounts(64_000, 1024, 2000));
    assert_ne!(workload.nodes[0].name, workload.nodes[1].name);
    assert_eq!(workload.notes.len(), 2);

    let error = read("name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,1,1,1,1\n").unwrap_err();
    assert!(error.ends_with("use `omega sim pack`"), "{error}");
}

#[test]
#[ignore = "needs the traces in OMEGA_TEST_DATA"]
fn the_published_traces_have_their_published_sizes() {
    let data = PathBuf::from(env::var_os("OMEGA_TEST_DATA").expect("OMEGA_TEST_DATA is not set"));
    let read = |name| workload::read(&[data.join(name)]).unwrap();
    for (name, jobs) in [
        ("omega/jobs.csv", 20_000),
        ("swf/KTH-SP2-1996-filtered.swf", 28_481),
        ("swf/lublin_256.swf", 10_000),
    ] {
        assert_eq!(read(name).jobs.len(), jobs, "{name}");
    }

    assert_eq!(read("omega/jobs.csv").notes, []);

    let google = read("google-2011");
    let kept: u64 = google.jobs.iter().map(|job| u64::from(job.tasks)).sum();
    let skipped = google.notes.iter().filter(|it| it.skipped && it.reason.starts_with("tasks"));
    assert_eq!(kept + skipped.map(|note| note.count).sum::<u64>(), 190_926);
    assert_eq!(google.nodes.len(), 12_583);

    let nodes = workload::read_nodes(&data.join("gpu/openb_node_list_gpu_node.csv")).unwrap().items;
    let gpu_millis: u64 = nodes.iter().map(|node| node.capacity.gpu_millis).sum();
    assert_eq!((nodes.len(), gpu_millis), (1213, 6_212_000));
    let pods = workload::read_pods(&data.join("gpu/openb_pod_list_default.csv")).unwrap();
    assert_eq!((pods.items.len(), pods.notes), (8152, Vec::new()));
}
