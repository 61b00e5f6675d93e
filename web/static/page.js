import start from "../app.js";

const notice = document.getElementById("loading");
start().then(
  () => notice.remove(),
  (error) => (notice.textContent = `Gantry could not start: ${error}`),
);
