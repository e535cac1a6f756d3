// The five scores: each one's name, and when to give it.

export const RUBRIC = [
  {
    name: "Wrong",
    meaning: "It does not describe these slides, even if such a finding can occur in this kind of specimen.",
  },
  {
    name: "Related, but wrong",
    meaning:
      "It names a neighbouring entity while the slides clearly show another; " +
      "or part of it is true, and something essential is absent or false.",
  },
  {
    name: "Mostly right; a clinically significant flaw",
    meaning: "It fits the slides well, but an error or omission could change the diagnosis or the patient's care.",
  },
  {
    name: "Mostly right; an insignificant flaw",
    meaning: "It fits the slides well, and its error or omission would not matter clinically.",
  },
  {
    name: "Right",
    meaning:
      "You would accept it: nothing is plainly false or missing. " +
      "It need not give every detail, so a brief or a normal finding can earn a 5.",
  },
];

export const NEED_MORE =
  "If stains or history would only make you surer, give your best score as well. " +
  "Leave the score out only if you cannot judge the text at all. Either way, say in a comment what you need.";
