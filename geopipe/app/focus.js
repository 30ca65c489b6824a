// The page is drawn anew after each change. This keeps a person's place in it.
const nameOf = (node) => node.ariaLabel || node.textContent;
let [focused, scrolledPx, decided] = [null, 0, null];
addEventListener("focusin", ({ target }) => target.closest?.(".body") && (focused = nameOf(target)));
addEventListener("scroll", ({ target }) => target.matches?.(".panel") && (scrolledPx = target.scrollTop), true);
addEventListener("click", ({ target }) => target.closest?.(".top") && (scrolledPx = 0), true);

function resume() {
  setTimeout(() => {
    const mistake = document.querySelector(".problem, .q-field--error");
    const same = [...document.querySelectorAll(".body :is(input, [role=checkbox], [role=combobox], .step)")].find((each) => nameOf(each) === focused);
    if (document.activeElement === document.body) same?.focus({ preventScroll: true });
    const decision = document.querySelector(".decision")?.textContent;
    document.querySelector(".panel")?.scrollTo(0, decision === decided ? scrolledPx : 0);
    decided = decision;
    mistake?.scrollIntoView({ block: "center" });
  }, 50);
}
