"""Ordinary flows, through the HTTP endpoints."""

from datetime import timedelta

import django
from django.conf import settings

CONTRIB = ["admin", "auth", "contenttypes", "sessions", "messages"]
settings.configure(
    **{
        "SECRET_KEY": "x",
        "ALLOWED_HOSTS": ["testserver"],
        "USE_TZ": True,
        "ROOT_URLCONF": __name__,
        "STATIC_URL": "/s/",
        "DATABASES": {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        "PASSWORD_HASHERS": ("django.contrib.auth.hashers.MD5PasswordHasher",),
        "INSTALLED_APPS": ["django.contrib." + app for app in CONTRIB] + ["oauth2_provider"],
        "MIDDLEWARE": [
            f"django.contrib.{app}.middleware.{kind}Middleware"
            for app, kind in [("sessions", "Session"), ("auth", "Authentication"), ("messages", "Message")]
        ],
        "TEMPLATES": [
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {
                    "context_processors": [
                        "django.template.context_processors.request",
                        "django.contrib.auth.context_processors.auth",
                    ],
                },
            }
        ],
        "OAUTH2_PROVIDER": {},
        "MIGRATION_MODULES": dict.fromkeys([*CONTRIB, "oauth2_provider"]),
    }
)
django.setup()

from django import test, urls  # noqa: E402
from django.contrib import admin, auth  # noqa: E402
from django.core import management  # noqa: E402
from oauth2_provider import models  # noqa: E402

urlpatterns = [urls.path("o/", urls.include("oauth2_provider.urls")), urls.path("admin/", admin.site.urls)]
management.call_command("migrate", "--verbosity=0", "--run-syncdb")
CLIENT = {"client_id": "app", "client_secret": "word"}


def configured(**values):
    return test.override_settings(OAUTH2_PROVIDER=dict(values, ALWAYS_RELOAD_OAUTHLIB_CORE=True))


@configured()
class FlowTests(test.TestCase):
    def setUp(self):
        self.owner = auth.get_user_model().objects.create_superuser("owner", password="right")
        models.Application.objects.create(
            client_type="confidential", authorization_grant_type="password", **CLIENT
        )

    def ask(self, grant_type, **fields):
        return self.client.post("/o/token/", dict(CLIENT, grant_type=grant_type, **fields)).json()

    def login(self, password="right"):
        return self.ask("password", username="owner", password=password)

    def renew(self, tokens):
        return self.ask("refresh_token", refresh_token=tokens["refresh_token"])

    def valid(self, tokens):
        return any(row.is_valid() for row in models.AccessToken.objects.filter(token=tokens["access_token"]))

    def test_password(self):
        self.assertTrue(self.valid(self.login()))
        self.assertIn("error", self.login("wrong"))

    def test_rotation(self):
        old = self.login()
        self.assertTrue(self.valid(self.renew(old)))
        self.assertFalse(self.valid(old))
        self.assertIn("error", self.renew(old))

    @configured(ROTATE_REFRESH_TOKEN=False)
    def test_no_rotation(self):
        old = self.login()
        self.assertEqual(self.renew(old)["refresh_token"], old["refresh_token"])

    @configured(REFRESH_TOKEN_GRACE_PERIOD_SECONDS=120)
    def test_grace_period(self):
        old = self.login()
        self.assertEqual(self.renew(old)["access_token"], self.renew(old)["access_token"])

    @configured(REFRESH_TOKEN_REUSE_PROTECTION=True)
    def test_reuse_protection(self):
        old = self.login()
        new = self.renew(old)
        self.assertIn("error", self.renew(old))
        self.assertFalse(self.valid(new))

    def test_revocation(self):
        for kind in ("access_token", "refresh_token"):
            tokens = self.login()
            for value in (tokens[kind], "unknown"):
                self.assertEqual(
                    self.client.post("/o/revoke_token/", dict(CLIENT, token=value)).status_code, 200
                )
            self.assertFalse(self.valid(tokens))

    @configured(REFRESH_TOKEN_EXPIRE_SECONDS=100)
    def test_cleartokens(self):
        self.login()
        models.AccessToken.objects.update(
            expires=models.AccessToken.objects.get().created - timedelta(days=1)
        )
        management.call_command("cleartokens")
        self.assertEqual(models.AccessToken.objects.count() + models.RefreshToken.objects.count(), 0)

    def test_pages(self):
        self.login()
        self.client.force_login(self.owner)
        for page in (
            "/o/authorized_tokens/",
            "/admin/oauth2_provider/accesstoken/",
            "/admin/oauth2_provider/refreshtoken/",
        ):
            self.assertEqual(self.client.get(page).status_code, 200)

    @configured(PKCE_REQUIRED=False)
    def test_authorization_page(self):
        models.Application.objects.update(
            authorization_grant_type="authorization-code", redirect_uris="https://app.example/back"
        )
        self.client.force_login(self.owner)
        for uri, status in [("https://app.example/back", 200), ("https://other.example/back", 400)]:
            asked = {"client_id": "app", "response_type": "code", "redirect_uri": uri}
            self.assertEqual(self.client.get("/o/authorize/", asked).status_code, status)

    def test_registration_is_off_by_default(self):
        self.assertEqual(self.client.post("/o/register/").status_code, 404)
