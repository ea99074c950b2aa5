"""One journey in Firefox, by its mouse and keyboard: write a job, start it, answer it, and find its batch."""

from contextlib import contextmanager

import pytest
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import staleness_of
from selenium.webdriver.support.wait import WebDriverWait

from hookline.model.ids import short_id
from local_cluster import programs
from tests.support.waiting import TIMEOUT_S

# On one line, as the editor indents what is typed. It has a mistake at its end.
JOB = "{name: pay, trigger: {type: event, event_type: due}, actions: [{name: may, type: approval, message: Pay it}]}x"
OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0}


class FirefoxUser:
    def __init__(self, driver):
        self.driver = driver
        self.until = WebDriverWait(driver, TIMEOUT_S, 0.1, [StaleElementReferenceException]).until

    def sees(self, selector, text=""):
        """Waits for the first such element in sight that has the text."""

        def found(driver):
            candidates = driver.find_elements(By.CSS_SELECTOR, selector)
            return next((each for each in candidates if each.is_displayed() and text in each.text), None)

        return self.until(found, f"no {selector} with {text!r}")

    def click(self, selector, text=""):
        self.until(lambda driver: ActionChains(driver, 0).click(self.sees(selector, text)).perform() or True)

    def type(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def control(self, key):
        ActionChains(self.driver).key_down(Keys.CONTROL).send_keys(key).key_up(Keys.CONTROL).perform()

    @contextmanager
    def leaving(self):
        """Waits for the page that the block leads to."""
        page = self.driver.find_element(By.TAG_NAME, "html")
        yield
        self.until(staleness_of(page))
        self.until(lambda driver: driver.execute_script("return document.readyState") == "complete")


@pytest.fixture
def user():
    options = FirefoxOptions()
    options.binary_location = str(programs.firefox())
    for argument in ("--headless", "--width=1280", "--height=900"):
        options.add_argument(argument)
    for name, value in OFFLINE.items():
        options.set_preference(name, value)
    with Firefox(options, FirefoxService(str(programs.program("geckodriver", "geckodriver")))) as driver:
        yield FirefoxUser(driver)


def test_a_job_is_written_started_answered_and_found(user, network, tenant):
    user.driver.get(f"{network.url}/admin/new-job")
    user.click("[name=key]")
    with user.leaving():
        user.type(tenant.key, Keys.ENTER)

    user.click(".cm-line")
    user.control("a")
    user.type(JOB)
    user.sees(".findings .error")
    user.type(Keys.BACKSPACE)
    user.sees(".findings", "No errors or warnings")
    with user.leaving():
        user.control("s")
    user.sees(".node", "may")

    with user.leaving():
        user.type("ge")
    user.click("button", "Send an event")
    user.click("dialog [name=type]")
    user.type("due")
    with user.leaving():
        ActionChains(user.driver).double_click(user.sees("dialog button.primary")).perform()

    with user.leaving():
        user.click("nav a", "Approvals")
    user.sees("article", "Pay it")
    user.click("[name=comment]")
    user.type("Fine by me")
    with user.leaving():
        user.click("button", "Approve")

    [batch] = tenant.items("/batches")
    with user.leaving():
        user.type("/", short_id(batch["id"]), Keys.ENTER)
    user.sees(".title", "Success")
    user.click("summary", "may")
    user.sees(".code", "Fine by me")
    assert network.count("POST /admin/events") == 1
