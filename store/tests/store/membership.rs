//! Members join, take the lead and leave while the cell serves.

use omega_proto::v1::{
    MemberRole::{Learner, Voter},
    *,
};
use tokio_util::sync::CancellationToken;

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_new_member_learns_then_votes_and_can_carry_the_cell_alone() {
    let mut cell = LiveCell::start(1).await;
    let new = cell.join().await;
    cell.settle(&[(1, Voter), (new, Learner)]).await;
    let admin = cell.admin();
    admin.submit(job("without-its-vote")).await;
    let transfer = |member_id| admin.transfer_leader(TransferLeaderRequest { member_id });
    refused(transfer(new).await, Reason::WrongState);
    refused(transfer(9).await, Reason::NotFound);
    says(&refused(admin.remove_member(remove(1)).await, Reason::WrongState), &["last voter"]);

    cell.start_member(new).await.unwrap();
    cell.settle(&[(1, Voter), (new, Voter)]).await;
    admin.remove_member(remove(1)).await.unwrap();
    says(&cell.halted(1).await, &["removed from the cell"]);

    cell.stop(new).await;
    cell.start_member(new).await.unwrap();
    admin.submit(job("alone")).await;
    assert_eq!(admin.names().await, ["alone", "without-its-vote"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_join_that_fails_leaves_no_member_and_no_folder() {
    let cell = LiveCell::start(1).await;
    let (admin, new) = (cell.admin(), cell.scratch().join("new"));
    for (address, folder, problem) in [
        (cell.address(1), &new, "member 1 has the address"),
        ("no-port", &new, "not an address"),
        (cell.address(1), &cell.folder(1), "not empty"),
    ] {
        says(&omega_store::join(&admin, address, folder).await.unwrap_err(), &[problem]);
    }
    assert!(!new.exists());
    cell.settle(&[(1, Voter)]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_lead_moves_and_leaders_are_removed_under_writes_with_none_lost_or_doubled() {
    let mut cell = LiveCell::start(3).await;
    let (admin, done) = (cell.admin(), CancellationToken::new());
    let write = async |writer| {
        let mut names = Vec::new();
        while !done.is_cancelled() {
            let name = format!("job-{writer}-{}", names.len());
            let applied = admin.apply(jobs([job(&name)])).await.unwrap();
            assert_eq!(applied.results[0].effect(), Effect::Created, "{name}");
            names.push(name);
        }
        names
    };
    let operate = async {
        for id in [2, 3, 1] {
            cell.make_leader(id).await;
            assert_eq!(cell.leader().await, id);
        }
        admin.remove_member(remove(1)).await.unwrap();
        cell.settle(&[(2, Voter), (3, Voter)]).await;
        cell.make_leader(2).await;
        admin.remove_member(remove(2)).await.unwrap();
        cell.settle(&[(3, Voter)]).await;
        done.cancel();
    };
    let (first, second, ()) = tokio::join!(write(1), write(2), operate);
    for id in [1, 2] {
        says(&cell.halted(id).await, &["removed from the cell", "folder can be deleted"]);
    }
    let mut acknowledged = [first, second].concat();
    acknowledged.sort();
    assert_eq!(cell.at(3).names().await, acknowledged);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_removal_that_would_cost_the_majority_is_refused_and_one_of_the_dead_is_not() {
    let mut cell = LiveCell::start(3).await;
    cell.stop(3).await;
    let admin = cell.admin();
    let transfer = TransferLeaderRequest { member_id: 3 };
    refused(admin.transfer_leader(transfer).await, Reason::WrongState);
    says(&refused(admin.remove_member(remove(2)).await, Reason::WrongState), &["no majority"]);

    admin.remove_member(remove(3)).await.unwrap();
    cell.settle(&[(1, Voter), (2, Voter)]).await;
    cell.start_member(3).await.unwrap();
    says(&cell.halted(3).await, &["removed from the cell"]);
}
