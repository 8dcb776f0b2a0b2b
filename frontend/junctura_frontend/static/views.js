// Which module and export draws `#/NAME/ID?query`. Each loads when it is first needed.

export const VIEWS = {
  "": ["./library.js", "libraryView"],
  runs: ["./run.js", "runView"],
  analyses: ["./launcher.js", "launcherView"],
  compare: ["./compare.js", "compareView"],
  projects: ["./projects.js", "projectsView"],
  account: ["./account.js", "accountView"],
  members: ["./members.js", "membersView"],
  status: ["./status.js", "statusView"],
  trash: ["./trash.js", "trashView"],
  api: ["./reference.js", "referenceView"],
};

// These are drawn under a dataset's heading: the tab's title, and the one kind that has it.
export const DATASET_TABS = {
  datasets: ["./overview.js", "overviewView", "Overview"],
  traces: ["./browser.js", "browserView", "Traces", "traces"],
  analyse: ["./launcher.js", "analyseView", "Analyse"],
  files: ["./files.js", "filesView", "Files"],
  live: ["./live.js", "showLive", "Live", "traces"],
};
