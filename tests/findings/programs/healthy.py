"""A Flask application that renders a page of products."""
import flask

app = flask.Flask(__name__)
products = [{"id": item, "name": f"product {item}", "tags": ["new"]} for item in range(50_000)]
page = app.jinja_env.from_string("{% for p in products %}<li>{{ p.name }}{% endfor %}ok")


@app.route("/")
def index():
    return page.render(products=flask.json.loads(flask.json.dumps(products[:50])))
