#version 330
uniform sampler2D pattern;
uniform sampler2DShadow shadow_map;
uniform mat4 to_light;
uniform vec3 eye, light_direction, colour, forearm_colour;
uniform vec3 light;   // strength, ambient, softness of shadows
uniform vec4 finish;  // texture share, repeats per metre, gloss, opacity
uniform vec3 heat;    // degrees Celsius: its own, a forearm's, and how much colder fingertips are
uniform vec4 warm_spot;
uniform int label;
uniform bool skinned;
in vec3 world, world_normal, local, marks;
in vec2 uv;
layout(location = 0) out vec4 picture;
layout(location = 1) out vec4 labels;

float lit_share(vec3 n) {
    vec3 at = (to_light * vec4(world + 0.006 * n, 1)).xyz * 0.5 + 0.5 - vec3(0, 0, 0.002);
    if (any(greaterThan(abs(at - 0.5), vec3(0.49)))) return 1.0;
    return 0.5 * (texture(shadow_map, at + vec3(light.z, 0.4 * light.z, 0))
                + texture(shadow_map, at - vec3(light.z, 0.4 * light.z, 0)));
}

void main() {
    vec3 view = normalize(eye - world);
    vec3 n = normalize(world_normal);
    if (dot(n, view) < -0.2) n = -n;
    vec3 texel = texture(pattern, abs(fract(uv * finish.y * 0.5 + 0.25) * 2.0 - 1.0)).rgb;
    bool forearm = skinned && local.z > 0.008;
    vec3 base = forearm ? forearm_colour : colour;
    vec3 albedo = finish.x > 0.0 ? mix(base, texel, finish.x) : base * (0.84 + 0.32 * texel);
    if (skinned) {
        n = normalize(n + 0.3 * (texel.r - 0.5));
        albedo *= mix(vec3(1), vec3(0.68, 0.68, 0.8), marks.x);
        albedo = mix(albedo, albedo * vec3(1.25, 1.15, 1.12), max(marks.y, 0.5 * marks.z));
    }
    float lit = lit_share(n);
    float rim = pow(1.0 - abs(dot(n, view)), 2.0);
    float direct = light.x * lit * max((dot(n, light_direction) + 0.25) / 1.25, 0.0);
    float ambient = light.y * (0.75 + 0.25 * n.z + 0.15 * n.x) * (1.0 - 0.35 * rim);
    float glint = finish.z * (lit * pow(max(dot(n, normalize(view + light_direction)), 0.0), 8.0 + 60.0 * finish.z) + 0.3 * rim);
    picture = vec4(albedo * (direct + ambient) + glint, min(finish.w + 0.7 * rim + glint, 1.0));
    float celsius = forearm ? heat.y : heat.x - heat.z * smoothstep(0.06, 0.16, -local.z);
    celsius += 1.5 * (texel.g - 0.5) + (skinned ? -1.5 * rim : 0.6 * n.z);
    celsius += warm_spot.w * smoothstep(0.09, 0.03, distance(world, warm_spot.xyz));
    labels = vec4(float(label + (forearm && label <= 2 ? 2 : 0)) / 255.0, floor(celsius) / 255.0, fract(celsius), 1);
}
