# What the notebooks' pages say around the answers. model/wording.py fills it in.

saved-evidence: This is the saved notebook's evidence, which may be out of date
why-saved:
  - Re-check reads the source again.
  - error: "It couldn't be read: {error}"
    else: The notebook is its own source.
prompt:
  - "{prompt}"
  - headless: (The parameter is `{name}`.)
how-to-share: To hand this on, run `idkit share NOTEBOOK -o FILE`, where FILE ends in .ipynb, .html or .md.
reloaded: These results no longer follow the fields. Choose Run ▸ Run All Cells; your picks are kept.

# Parameters

unknown-parameter:
  - This notebook has no parameter {name}.
  - close: Did you mean {close[0]}?
  - known: "It takes: {known:commas}."
    else: It takes none.
bad-parameter:
  - The parameter {wanted.name}
  - wanted.kind=tick: is true or false, not {given}.
    wanted.kind=number: is {given}. It must be a whole number.
    else: arrived as the {type} {given}. It must be text; with papermill, give it with -r, which keeps text as it is.
bad-context: Quote a value that holds a comma or a space, and repeat the key for a list.

# Pasted errors

pasted:
  pasted: The text holds no error that idkit knows.
  else: Nothing was pasted. The steps below don't need it.
set-aside: Pasted errors of {others:listed} are set aside. Pick that caller to follow them.
no-subject:
  pasted: Pick the workload that the error came from.
  else: No workload was read.

# Setting a role up

steps-done:
  simulated: "`{subject}`: {done} of {count} steps done, on a simulated copy."
  else: "`{subject}`: {done} of {count} steps done."
next-step: "Set-up: {done} of {count} steps done. Next: {task.title}"
where-to-go-on: "{task.note} Go on below, under “Set up a role from nothing”."

# The migration

pick-a-namespace: Click one for its move, with script and rollback. Until then, the steps below plan them all.
migration-step:
  step=export: 4. Export the move
  step=verify: 5. Verify
  else: 6. Clean up
after-the-move: "Next: watch the moved workloads for some days, and keep the rollback. Then Re-check, and go on below, under
  “6. Clean up”."
cure-or-roll-back:
  - "Next: cure {names:listed} and Re-check, or roll back. A rollback takes back the whole move,
    with the workloads that work."
  - lines: "To roll back, run:"
not-moved-yet: Nothing is cleaned up until every pod of a service account runs on Pod Identity.
wrote-plan:
  is_current: Wrote {files:commas} to `{folder}`. Run the script, then Re-check.
  else: "`{folder}` holds an earlier plan, and its rollback. It isn't the one shown here."

# The inventory

who-may-call:
  - allowed: "May make this call: {allowed:listed:8}."
    else: "May make this call: none known."
  - unknown: Unknown for {workloads}.
  - Step 2 says why.
tables-kept:
  folder: Wrote {files:listed:20} in `{folder}`.
  names: "Ready to save: {names:listed:20}."
  else: "Ready to save: nothing."
