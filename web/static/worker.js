// Starts the program that this worker is named after. The page takes a string for a failure.
const programs = { planner: () => import("../planner.js"), runner: () => import("../runner.js") };

addEventListener("unhandledrejection", (event) => postMessage(String(event.reason)));
programs[self.name]().then((program) => program.default());
