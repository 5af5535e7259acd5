"""Opening a page as a reader would, with no network."""


def open_offline(browser, path, width, height=800):
    page = browser.new_context(offline=True, viewport={"width": width, "height": height}).new_page()
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert errors == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.alt)")
    assert page.evaluate("[...document.links].every(a => document.getElementById(a.hash.slice(1)))")
    return page
