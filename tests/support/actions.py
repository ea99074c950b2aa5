"""Actions and triggers as a job's definition spells them."""


def render(name, template="", **settings):
    return {"name": name, "type": "render_template", "template": template, **settings}


def fail(name, **settings):
    """An action that fails at once."""
    return render(name, "{{ nothing | required }}", **settings)


def call(name, url, **settings):
    return {"name": name, "type": "http_request", "url": url, **settings}


def respond(name="reply", **settings):
    return {"name": name, "type": "http_response", **settings}


def stop(name="stop", **settings):
    return {"name": name, "type": "stop", **settings}


def trigger(name, job, **settings):
    return {"name": name, "type": "trigger_job", "job": job, **settings}


def loop(name, *actions, source=None, **settings):
    """By default over all of the event's data."""
    return {"name": name, "type": "loop", "source": source or {"body": ""}, "actions": list(actions), **settings}


def parallel(name, *branches, **settings):
    """Each branch is a list of actions."""
    return {"name": name, "type": "parallel", "branches": [{"actions": each} for each in branches], **settings}


def when(name, expression, *actions, otherwise=None):
    condition = {"name": name, "type": "condition", "branches": [{"expression": expression, "actions": list(actions)}]}
    return condition | ({"else": otherwise} if otherwise else {})


def on_web(path, auth="none", **settings):
    return {"type": "web", "path": path, "auth": auth, **settings}


def on_event(event_type):
    return {"type": "event", "event_type": event_type}
